"""The webhook's certificate: made in the cluster once, shared through a Secret, and trusted through `caBundle`."""

import asyncio
import ssl
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tide_operator.kube import SECRET, Kube, KubeError
from tide_operator.resources.base import Json, Kind
from tide_operator.settings import WebhookSettings
from tide_operator.tasks import persist

CONFIGURATION = Kind(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False
)

_LIFETIME = timedelta(days=3650)
_RENEW_BEFORE = timedelta(days=30)


class Certificate:
    def __init__(self, kube: Kube, namespace: str, settings: WebhookSettings) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.loaded = asyncio.Event()
        self._kube = kube
        self._namespace = namespace
        self._settings = settings
        self._host = f"{settings.service}.{namespace}.svc"
        self._serving: Json = {}

    async def run(self, period: float) -> None:
        """Look again and again, since an upgrade can reset `caBundle`. It writes only what is missing."""
        while True:
            await persist(self._ensure, "set up the webhook's certificate")
            await asyncio.sleep(period)

    async def _ensure(self) -> None:
        data = await self._shared()
        if data != self._serving:
            with NamedTemporaryFile() as file:  # ssl reads keys from files only
                file.write(b64decode(data["tls.crt"]) + b"\n" + b64decode(data["tls.key"]))
                file.flush()
                self.context.load_cert_chain(file.name)
            self._serving = data
            self.loaded.set()
        name, trusted = self._settings.configuration, data.get("ca.crt") or data["tls.crt"]
        configuration = await self._kube.get(CONFIGURATION, None, name)
        if configuration is None:
            raise KubeError(404, f"there is no {CONFIGURATION.kind} {name}")
        steps = [
            {"op": "add", "path": f"/webhooks/{n}/clientConfig/caBundle", "value": trusted}
            for n, webhook in enumerate(configuration.get("webhooks", ()))
            if webhook["clientConfig"].get("caBundle") != trusted
        ]
        if steps:
            await self._kube.patch(CONFIGURATION, None, name, steps)

    async def _shared(self) -> Json:
        """The Secret's data. Of replicas that start together, the first to write it wins."""
        while True:
            secret = await self._kube.get(SECRET, self._namespace, self._settings.secret)
            if secret and self._usable(data := dict(secret.get("data", {}))):
                return data
            data = _issue(self._host)
            metadata = {"name": self._settings.secret, "namespace": self._namespace}
            try:
                if secret:
                    await self._kube.replace(SECRET, {**secret, "data": data})
                else:
                    await self._kube.create(SECRET, {"metadata": metadata, "type": "kubernetes.io/tls", "data": data})
            except KubeError as error:
                if error.status != 409:
                    raise
            else:
                return data

    def _usable(self, data: Json) -> bool:
        try:
            certificate = x509.load_pem_x509_certificate(b64decode(data["tls.crt"]))
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (KeyError, ValueError, x509.ExtensionNotFound):
            return False
        lasts = certificate.not_valid_after_utc - datetime.now(UTC) > _RENEW_BEFORE
        return lasts and "tls.key" in data and self._host in names.get_values_for_type(x509.DNSName)


def _issue(host: str) -> Json:
    """A certificate that is its own authority, since the API server trusts it for this webhook alone."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tide")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        # With `localhost`, the API server can also reach an operator that runs beside it.
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host), x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"tls.crt": b64encode(certificate.public_bytes(pem)).decode(), "tls.key": b64encode(private).decode()}
