"""Finding the cluster, and who to be there, as kubectl does."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import yaml
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config, load_kube_config

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REFRESH_SECONDS = 60

Headers = list[tuple[str, str]]


class NoCredentials(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Credentials:
    configuration: Configuration
    namespace: str  # the context's, or the pod's own
    impersonation: Headers


async def find(kubeconfig: str | Path | None, context: str | None) -> Credentials:
    """From the argument, KUBECONFIG, ~/.kube/config or the pod's own account, in that order."""
    found = await _find(kubeconfig, context)
    configuration = found.configuration
    configuration.proxy = configuration.proxy or proxy_for(configuration.host)
    # Or aiohttp looks for a proxy on each call, and sends or trips over what ~/.netrc holds.
    configuration.client_session_kwargs = {"trust_env": False}
    return found


def proxy_for(server: str) -> str | None:
    """The environment's. For kubectl, NO_PROXY may list ranges, and loopback is always on it."""
    url, proxies = urlsplit(server), getproxies_environment()
    if url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):  # either one is a name
            if ip_address(url.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    proxy = proxies.get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def _find(kubeconfig: str | Path | None, context: str | None) -> Credentials:
    configuration = Configuration()
    # Python 3.13 refuses certificate authorities that Go accepts, and many clusters have one.
    configuration.disable_strict_ssl_verification = True
    places = str(kubeconfig or os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser())
    try:
        paths = [Path(place).expanduser() for place in places.split(os.pathsep)]
        files = {path: found for path in paths if path.is_file() and (found := yaml.safe_load(path.read_bytes()))}
        if files:
            return await _from_files(configuration, files, context)
        if kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise NoCredentials(f"there is no kubeconfig at {places}; set KUBECONFIG or pass --kubeconfig")
        load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        return Credentials(configuration, _OWN_NAMESPACE.read_text().strip(), [])
    except (ConfigException, OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise NoCredentials(f"cannot use the kubeconfig {places}: {error}") from error


async def _from_files(configuration: Configuration, files: dict[Path, Any], context: str | None) -> Credentials:
    # The library would take the last file's current context, and kubectl takes the first's.
    context = context or next(filter(None, (file.get("current-context") for file in files.values())), None)
    paths = os.pathsep.join(map(str, files))
    loader = await load_kube_config(paths, context, configuration, persist_config=False)  # type: ignore[no-untyped-call]
    loaded_at = time.monotonic()

    async def refresh(_: Configuration) -> None:
        # Tokens from a file or a credential plugin expire.
        nonlocal loaded_at
        if time.monotonic() - loaded_at > _REFRESH_SECONDS:
            loaded_at = time.monotonic()
            await loader.load_and_set(configuration)

    configuration.refresh_api_key_hook = refresh  # type: ignore[assignment, unused-ignore]
    chosen = loader.current_context["context"]
    users = (user for file in files.values() for user in file.get("users") or () if user["name"] == chosen.get("user"))
    user = next((each.get("user") for each in users), None) or {}
    return Credentials(configuration, chosen.get("namespace") or "default", _impersonation(user))


def _impersonation(user: dict[str, Any]) -> Headers:
    """The library passes over these keys, and would act with more rights than kubectl does."""
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]
