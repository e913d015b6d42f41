"""Effects and selections through the engine, with a real API server and Postgres, and time stepped by hand."""

import socket
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import asyncpg
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import tide_core
from tide_operator.effects import EffectSpec
from tide_operator.kube import Kube
from tide_operator.outbound import Outbound
from tide_operator.outbound.rules import LOOPBACK, EgressRules
from tide_operator.selections import SelectSpec
from tide_operator.wiring import wire


class Rig:
    def __init__(self, outbound, namespace):
        self.outbound = outbound
        self.namespace = namespace
        self.now = datetime(2026, 3, 1, tzinfo=UTC)
        self.tide = None

    async def load(self, effect=None, select=None, namespace=None, **more):
        effects, rows = wire(self.outbound)
        self.tide = tide_core.Tide(store=tide_core.MemoryStore(), effects=effects, select=rows)
        reflex = {"id": "r", "identity": namespace or self.namespace, "intent": "Test.", "trigger": {"manual": {}}}
        reflex["effect"] = EffectSpec.model_validate(effect or {"log": {"message": "row"}}).call()
        if select:
            reflex["select"] = SelectSpec.model_validate(select).selection()
        await self.tide.load([reflex | more], at=self.now)

    async def advance(self, seconds=0):
        self.now += timedelta(seconds=seconds)
        while (await self.tide.advance(now=self.now)).moved:
            pass

    async def fire(self):
        await self.tide.fire("r", now=self.now)
        await self.advance()
        return await self.last_run()

    async def last_run(self):
        return (await self.tide.ledger.runs(limit=1))[0]

    async def tasks(self):
        tasks = await self.tide.ledger.tasks(run_id=(await self.last_run()).id, limit=1000)
        return sorted(tasks, key=lambda task: task.seq)

    async def attempt(self, effect, row=None, **more):
        """The task, after one attempt on this row."""
        select = {"items": "${params.rows}", "unitKey": "id"}
        await self.load(effect, select, params={"rows": [{"id": 1, **(row or {})}]}, **more)
        await self.fire()
        (task,) = await self.tasks()
        return task

    async def select(self, select, **more):
        """The run, and the rows of its tasks."""
        await self.load(select={"unitKey": "id", **select}, **more)
        return await self.fire(), [task.row for task in await self.tasks()]

    async def preview(self, effect, **more):
        await self.load(effect, **more)
        (unit,) = (await self.tide.preview("r", now=self.now)).units
        return unit


@pytest.fixture
def names():
    """All the DNS there is. Tests that dial map names to loopback only."""
    return {}


@pytest.fixture
async def new_rig(kube, names):
    async def resolver(host):
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return names[host]

    async with AsyncExitStack() as stack:

        async def make(ledger_dsn=None, api=None, **rules):
            api = api or await stack.enter_async_context(await Kube.connect(kube.kubeconfig))
            outbound = Outbound(api, rules=EgressRules(**rules), ledger_dsn=ledger_dsn, resolver=resolver)
            return Rig(await stack.enter_async_context(outbound), kube.namespace)

        yield make


@pytest.fixture
async def rig(new_rig):
    return await new_rig(allow=LOOPBACK)


@pytest.fixture
def closed_port():
    """Held, so that nothing else can listen on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
async def app(kube, database):
    """A connection to an application's database, whose URI is in the Secret `db`."""
    kube.secret("db", uri=database)
    connection = await asyncpg.connect(database)
    yield connection
    await connection.close()


@pytest.fixture
def sql(app):
    return lambda statement, *args: {
        "sql": {"connection": {"secretKeyRef": {"name": "db", "key": "uri"}}, "statement": statement, "args": args}
    }


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """Self-signed, for db.example.test."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=db.example.test")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("db.example.test")]), False).sign(
        key, hashes.SHA256()
    )
    folder, pem = tmp_path_factory.mktemp("tls"), serialization.Encoding.PEM
    (folder / "tls.crt").write_bytes(signed.public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / "tls.key").chmod(0o600)
    return SimpleNamespace(file=folder / "tls.crt", key=folder / "tls.key")
