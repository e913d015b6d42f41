"""Intakes in this process, with a real API server and a Postgres ledger."""

import json
from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.support import eventually_async
from tests.support.kube import condition, manifest
from tests.support.senders import SECRET
from tide_core import Tide
from tide_core.postgres import PostgresStore
from tide_operator import kube as api
from tide_operator.intakes.service import Intakes
from tide_operator.outbound import Outbound
from tide_operator.outbound.rules import LOOPBACK, EgressRules
from tide_operator.resources.base import INTAKE
from tide_operator.settings import Settings


class Rig:
    """One replica. It is its own ledger, so that a test can put `before` and `after` around each commit."""

    def __init__(self, kube, namespace, tide, client):
        self.kube, self.namespace, self.tide, self.client = kube, namespace, tide, client
        self.before = self.after = None
        self.term = AsyncExitStack()

    async def ingest_many(self, facts, **options):
        if self.before:
            await self.before()
        stored = await self.tide.ingest_many(facts, **options)
        if self.after:
            await self.after()
        return stored

    async def lead(self):
        await self.term.enter_async_context(self.intakes.leading())

    async def secret(self, name, **data):
        metadata = {"name": name, "namespace": self.namespace}
        await self.kube.delete(api.SECRET, self.namespace, name)
        await self.kube.create(api.SECRET, {"metadata": metadata, "stringData": data})

    async def apply(self, spec, name="door", reason="Ready"):
        intake = manifest("Intake", name, spec)
        intake["metadata"]["namespace"] = self.namespace
        await self.kube.apply(INTAKE, intake)
        return await self.reason(reason, name)

    async def webhook(self, scheme="none", name="door", verify=None, **more):
        secret = {}
        if scheme != "none":
            await self.secret("hook", secret=SECRET + "\n")
            secret = {"secretKeyRef": {"name": "hook", "key": "secret"}}
        await self.apply({"webhook": {"verify": {"scheme": scheme, **secret, **(verify or {})}, **more}}, name)

    async def wait(self, check, name="door"):
        """The Intake, once `check(intake)` is true."""

        async def checked():
            intake = await self.kube.get(INTAKE, self.namespace, name)
            assert check(intake), intake.get("status")
            return intake

        return await eventually_async(checked, every=0.1)

    async def reason(self, reason, name="door"):
        """The Ready condition, once it has that reason."""
        return condition(await self.wait(lambda it: condition(it, "Ready")["reason"] == reason, name), "Ready")

    def url(self, name="door"):
        return f"http://127.0.0.1:{self.intakes.port}/intake/{self.namespace}/{name}"

    async def post(self, body=b"{}", headers=None, name="door", **options):
        """The status of the answer, which is kept as `answer`, with its `text`."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        headers = {"Content-Type": "application/json"} | (headers or {})
        async with self.client.post(self.url(name), data=body, headers=headers, **options) as self.answer:
            status, self.text = self.answer.status, await self.answer.text()
        return status

    async def facts(self, count=None):
        """Oldest first; with `count`, once there are that many."""

        async def read():
            facts = await self.tide.ledger.facts(limit=100_000)
            assert count is None or len(facts) >= count, f"{len(facts)} facts"
            return [facts[::-1]]

        return (await eventually_async(read))[0]


@pytest.fixture
async def new_rig(kube, database):
    async with AsyncExitStack() as stack:

        async def make(leading=True, cluster=kube, dsn=database, allow=LOOPBACK):
            client = await stack.enter_async_context(await api.Kube.connect(cluster.kubeconfig))
            outbound = await stack.enter_async_context(Outbound(client, rules=EgressRules(allow=allow)))
            store = await PostgresStore.open(dsn)
            stack.push_async_callback(store.close)
            session = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
            rig = Rig(client, cluster.namespace, Tide(store=store, effects={}), session)
            settings = Settings(address="127.0.0.1", intake_port=0, watch_namespaces=(cluster.namespace,))
            rig.intakes = await stack.enter_async_context(Intakes(settings, outbound, rig))
            await rig.intakes.listed.wait()
            await stack.enter_async_context(rig.term)
            if leading:
                await rig.lead()
            return rig

        yield make


@pytest.fixture
async def rig(new_rig):
    return await new_rig()
