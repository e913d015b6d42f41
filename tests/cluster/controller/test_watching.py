"""The client and the watched set, against a real API server behind a proxy that can spoil watches."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support import eventually_async
from tests.support.kube import reflex
from tide_operator.controller.loading import parse
from tide_operator.controller.requests.server import _parse as parse_request
from tide_operator.kube import SECRET, Kube, KubeError, path_of
from tide_operator.resources.base import REFLEX, REQUEST
from tide_operator.watching import Watched

GONE = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}}


@pytest.fixture
async def client(kube):
    async with await Kube.connect(kube.kubeconfig) as client:
        client.namespace = kube.namespace
        yield client


@pytest.fixture
async def proxy(client, tmp_path):
    """While `muted`, watches pass nothing on; `expire()` ends the open ones with a 410."""

    class Proxy:
        muted = False
        watches = []  # noqa: RUF012

        async def expire(self):
            for response in self.watches:
                await response.write(json.dumps(GONE).encode() + b"\n")

    async def forward(request):
        headers = {**await client.headers(), "Accept": request.headers.get("Accept", "*/*")}
        url = client.configuration.host + request.path_qs
        async with session.get(url, headers=headers, ssl=client.ssl_context) as upstream:
            response = web.StreamResponse(status=upstream.status, headers={"Content-Type": "application/json"})
            await response.prepare(request)
            if watching := "watch" in request.query:
                proxy.watches.append(response)
            async for chunk in upstream.content.iter_any():
                if not (watching and proxy.muted):
                    await response.write(chunk)
        return response

    proxy, application = Proxy(), web.Application()
    application.router.add_get("/{path:.*}", forward)
    async with aiohttp.ClientSession() as session, TestServer(application) as server:
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        async with await Kube.connect(tmp_path / "kubeconfig") as proxy.client:
            yield proxy


def intents(watched):
    return {entry.name: entry.value for entry in watched.entries.values()}


@pytest.mark.parametrize(("fault", "added"), [("silence", 1), ("silence", 60), ("410", 1)])
async def test_the_set_is_right_again_after_the_watch_fails(client, proxy, fault, added):
    for name in ("deleted", "edited", "replaced"):
        await client.create(REFLEX, reflex(name, intent="old"))
    period = 0.5 if fault == "silence" else 3600
    watched = Watched(proxy.client, REFLEX, [client.namespace], lambda found: found["spec"]["intent"], period)
    async with watched:
        await eventually_async(lambda: proxy.watches)
        proxy.muted = True
        for name in ("deleted", "replaced"):
            await client.delete(REFLEX, client.namespace, name)
        await client.patch(REFLEX, client.namespace, "edited", {"spec": {"intent": "new"}})
        names = ["replaced", *(f"added-{n}" for n in range(added))]
        await asyncio.gather(*(client.create(REFLEX, reflex(name, intent="new")) for name in names))
        if fault == "410":
            await proxy.expire()
            await eventually_async(lambda: len(proxy.watches) == 2)
        await eventually_async(lambda: intents(watched) == dict.fromkeys(["edited", *names], "new"))


async def test_the_watch_alone_brings_changes_and_parses_each_generation_once(client):
    parsed, heard = [], []
    async with Watched(client, REFLEX, [client.namespace], parsed.append, period=3600) as watched:
        await watched.listed.wait()
        with watched.listening(heard.append):
            await client.create(REFLEX, reflex("a"))
            (entry,) = await eventually_async(lambda: list(watched.entries.values()))
            assert await watched.write_status(entry, {"version": "1"})
            assert not await watched.write_status(entry, {"version": "1"})
            await client.patch(REFLEX, client.namespace, "a", {"metadata": {"labels": {"a": "b"}}})
            await watched.relist()
            await client.delete(REFLEX, client.namespace, "a")
            await eventually_async(lambda: not watched.entries)
    assert (len(parsed), heard) == (1, [entry.key, entry.key])


async def test_a_status_never_lands_on_a_namesake(client):
    old = await client.create(REFLEX, reflex("a"))
    await client.delete(REFLEX, client.namespace, "a")
    assert await client.write_status(REFLEX, client.namespace, "a", old["metadata"]["uid"], {}) is None
    new = await client.create(REFLEX, reflex("a"))
    assert await client.write_status(REFLEX, client.namespace, "a", old["metadata"]["uid"], {}) is None
    with pytest.raises(KubeError) as caught:
        await client.write_status(REFLEX, client.namespace, "a", new["metadata"]["uid"], {"version": 1})
    assert (caught.value.status, caught.value.passing) == (422, False)


async def test_lists_are_paged_and_impersonation_is_kept_apart(client):
    for n in range(5):
        await client.create(SECRET, {"metadata": {"name": f"s{n}"}})
    assert [len(page["items"]) async for page in client.pages(SECRET, client.namespace, limit=2)] == [2, 2, 1]
    with pytest.raises(KubeError) as caught:
        await client.impersonating(client.namespace, "default").get(SECRET, client.namespace, "s0")
    assert (caught.value.status, caught.value.reason) == (403, "Forbidden")
    assert await client.get(SECRET, client.namespace, "s0")
    assert await client.discover("v1", "Secret") == SECRET


@pytest.mark.parametrize("name", ["", "..", "a/b", "a%2Fb"])
async def test_a_name_stays_one_segment_of_the_path(client, name):
    with pytest.raises(KubeError, match="not a name"):
        await client.get(SECRET, client.namespace, name)


async def test_a_netrc_is_not_read(kube, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with await Kube.connect(kube.kubeconfig) as client:
        assert await client.get(SECRET, kube.namespace, "absent") is None


async def test_a_kubeconfig_means_what_it_means_to_kubectl(kube, tmp_path, monkeypatch):
    config = json.loads(kube.kubeconfig.read_text())
    config["users"][0]["user"] |= {"as": "reader", "as-groups": ["a", "b"]}
    files = {"empty": "", "first": json.dumps(config), "last": '{"current-context": "another"}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBECONFIG", ":".join(str(tmp_path / name) for name in ("missing", *files)))
    async with await Kube.connect() as client:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        found = await client.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    assert found["status"]["userInfo"] == {"username": "reader", "groups": ["a", "b", "system:authenticated"]}


@pytest.mark.parametrize("text", [None, "", "a: [", "clusters: []", "just text"])
async def test_a_bad_kubeconfig_is_a_plain_error(tmp_path, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(KubeError, match=str(tmp_path)):
        await Kube.connect(tmp_path / "config")


@pytest.mark.parametrize("depth", [300, 900, 9000])
async def test_an_object_of_any_depth_is_refused_and_hides_no_other(client, kube, tmp_path, depth):
    def create(name, kind, spec):
        document = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": spec}
        (tmp_path / "deep.json").write_text(json.dumps(document).replace('"deep"', "[" * depth + "]" * depth))
        kube("create", "--raw", path_of(kind, kube.namespace), "-f", str(tmp_path / "deep.json"))

    spec = reflex("any", params={"text": '\\"[[[', "tree": "deep"})["spec"]
    create("listed", REFLEX, spec)
    create("asked", REQUEST, {"reflex": "any", "fire": {"input": {"tree": "deep"}}})
    async with Watched(client, REFLEX, [client.namespace], parse, period=3600) as watched:
        await eventually_async(watched.listed.is_set)
        create("watched", REFLEX, spec)
        await client.create(REFLEX, reflex("plain"))
        await eventually_async(lambda: len(watched.entries) == 3, timeout=20)
    for name in ("listed", "watched"):
        assert "64 levels" in watched.entries[f"{kube.namespace}/{name}"].value.message
    async with Watched(client, REQUEST, [client.namespace], parse_request, period=3600) as watched:
        await eventually_async(watched.listed.is_set)
    assert list(watched.entries) == [f"{kube.namespace}/asked"]
