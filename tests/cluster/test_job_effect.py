"""The job effect and its janitor on a real API server. It has no Job controller, so tests end the Jobs."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import eventually_async
from tests.support.kube import reflex
from tide_core import Driver, Tide
from tide_core.postgres import PostgresStore
from tide_operator.effects.job.jobs import Jobs
from tide_operator.kube import JOB, POD, Kube, KubeError
from tide_operator.outbound import Outbound
from tide_operator.resources.base import REFLEX, timestamp
from tide_operator.resources.reflex import translate
from tide_operator.wiring import wire

POD_SPEC = {"containers": [{"name": "main", "image": "busybox", "args": ["${HOME}"]}], "restartPolicy": "OnFailure"}
ONCE = {"retry": {"max": 0}}


class Rig:
    def __init__(self, api, namespace, store):
        self.api, self.namespace, self.store = api, namespace, store

    async def define(self, name="work", spec=None, job=None, **more):
        effect = {"job": {"spec": {"template": {"spec": POD_SPEC}, **(spec or {})}, **(job or {})}}
        manifest = reflex(name, effect=effect, **more)
        manifest["metadata"]["namespace"] = self.namespace
        stored = await self.api.apply(REFLEX, manifest)
        self.uid, self.reflex = stored["metadata"]["uid"], translate(stored)

    async def engine(self, outbound=None):
        effects, select = wire(outbound)
        self.tide = Tide(store=self.store, effects=effects, select=select, exclusive=True)
        await self.tide.load([self.reflex], at=datetime.now(UTC))
        return self.tide

    @asynccontextmanager
    async def term(self):
        async with Outbound(self.api) as outbound:
            tide = await self.engine(outbound)
            async with outbound.shared(Jobs).supervise(tide, [self.namespace], lambda _: self.uid), Driver(tide):
                yield

    async def fire(self, input=None):
        await self.tide.fire(self.reflex.id, now=datetime.now(UTC), input=input)

    async def jobs(self, count):
        async def check():
            jobs = [job async for job in self.api.items(JOB, self.namespace)]
            assert len(jobs) == count
            return [sorted(jobs, key=lambda job: job["metadata"]["labels"]["tide.dev/task"])]

        return (await eventually_async(check))[0]

    async def tasks(self, state, count=1):
        async def check():
            tasks = await self.tide.ledger.tasks(state=state)
            return len(tasks) == count and tasks

        return await eventually_async(check)

    async def pod(self, job, code=None, message=""):
        """Give the Job a pod, which is running or has ended with that code."""
        name, template = job["metadata"]["name"], job["spec"]["template"]
        metadata = template["metadata"] | {"name": name, "namespace": self.namespace}
        await self.api.apply(POD, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
        state = {"running": {}} if code is None else {"terminated": {"exitCode": code, "message": message}}
        phase = {None: "Running", 0: "Succeeded"}.get(code, "Failed")
        status = {"phase": phase, "containerStatuses": [{"name": "main", "state": state}]}
        await self.api.patch(POD, self.namespace, name, {"status": status}, "status")

    async def finish(self, job, message=""):
        await self.pod(job, 0, message)
        now = timestamp(datetime.now(UTC))
        conditions = [
            {"type": type, "status": "True", "lastTransitionTime": now} for type in ("SuccessCriteriaMet", "Complete")
        ]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        await self.api.patch(JOB, self.namespace, job["metadata"]["name"], {"status": status}, "status")


@pytest.fixture
async def rig(kube, database):
    async with AsyncExitStack() as stack:
        store = await PostgresStore.open(database)
        stack.push_async_callback(store.close)
        yield Rig(await stack.enter_async_context(await Kube.connect(kube.kubeconfig)), kube.namespace, store)


def rows(*keys):
    return {"select": {"items": "${params.rows}", "unitKey": "id"}, "params": {"rows": [{"id": key} for key in keys]}}


@pytest.mark.parametrize("name", ["a" * 29 + ".b" * 112, "0", "x" * 20 + "-" * 60 + "y"])
async def test_any_name_and_any_unit_key_make_a_valid_job(rig, name):
    indexed = {"completionMode": "Indexed", "completions": 100_000}
    await rig.define(name, indexed, **rows("Zoë / ${x}\n" + "é" * 100, "zoë", 7))
    async with rig.term():
        await rig.fire()
        job, *_ = await rig.jobs(3)
    assert job["metadata"]["ownerReferences"][0]["uid"] == rig.uid
    pod = job["spec"]["template"]["spec"]
    assert (job["spec"]["backoffLimit"], pod["restartPolicy"]) == (0, "Never")
    assert pod["containers"][0]["args"] == ["${HOME}"]


async def test_ten_run_at_once_by_default_and_the_last_three_stay(rig):
    await rig.define(**rows(*range(11)))
    async with rig.term():
        await rig.fire()
        first, *_ = await rig.jobs(10)
        assert len(await rig.tasks("pending")) == 1
        await rig.finish(first)
        for job in (await rig.jobs(11))[1:]:
            await rig.finish(job)
        await rig.tasks("done", 11)
        assert first["metadata"]["name"] not in [job["metadata"]["name"] for job in await rig.jobs(3)]


async def test_a_job_whose_creation_was_never_heard_of_is_adopted(rig, monkeypatch):
    call = rig.api.call

    async def answer_lost(method, *arguments, **options):
        answer = await call(method, *arguments, **options)
        if method == "POST":
            raise KubeError(0, "the connection broke")
        return answer

    monkeypatch.setattr(rig.api, "call", answer_lost)
    await rig.define()
    async with rig.term():
        await rig.fire()
        [job] = await rig.jobs(1)
        await rig.finish(job, "1")
        [task] = await rig.tasks("done")
    assert (task.attempt, task.output) == (1, 1)


async def test_a_job_that_ends_between_two_leaders_is_recorded_before_its_ttl_counts(rig):
    await rig.define(spec={"ttlSecondsAfterFinished": 0})
    async with rig.term():
        await rig.fire()
        [job] = await rig.jobs(1)
    assert "ttlSecondsAfterFinished" not in job["spec"]
    await rig.finish(job, '{"n": 1}')
    await rig.define(spec={"parallelism": -1})  # not even an edit that could make no Job touches it
    async with rig.term():
        [task] = await rig.tasks("done")
        await rig.jobs(0)
    assert (task.attempt, task.output) == (1, {"n": 1})


async def test_a_cancel_or_a_timeout_between_two_leaders_deletes_the_job(rig):
    await rig.define()
    async with rig.term():
        await rig.fire()
        await rig.jobs(1)
    [task] = await rig.tasks("claimed")
    await (await rig.engine()).cancel(task.run_id, now=datetime.now(UTC))
    await rig.jobs(1)
    await rig.define(policy=ONCE | {"timeout": "2s"})
    async with rig.term():
        await rig.jobs(0)
        await rig.fire()
        await rig.jobs(1)
    await asyncio.sleep(2)
    async with rig.term():
        await rig.tasks("failed")
        await rig.jobs(0)


async def test_a_new_leader_counts_the_time_for_which_a_job_could_not_start(rig):
    await rig.define(policy=ONCE, **rows(1, 2))
    async with rig.term():
        await rig.fire()
        stuck, resumed = await rig.jobs(2)
    for job, minutes in ((stuck, 11), (resumed, 1)):
        status = {"startTime": timestamp(datetime.now(UTC) - timedelta(minutes=minutes))}
        await rig.api.patch(JOB, rig.namespace, job["metadata"]["name"], {"status": status}, "status")
    async with rig.term():
        [task] = await rig.tasks("failed")
        assert f"{stuck['metadata']['name']} failed: for 10m, no pod could be created" in task.error
        await rig.pod(resumed, 0)
        await rig.tasks("done")


async def test_a_retry_waits_for_the_old_pod_and_then_names_it(rig):
    await rig.define(job={"startTimeout": "3s"}, policy={"retry": {"base": "1ms"}})
    async with rig.term():
        await rig.fire()
        [job] = await rig.jobs(1)
        await rig.pod(job)  # it has no owner, so it outlives its Job, as one on a lost node does
        await rig.api.delete(JOB, rig.namespace, job["metadata"]["name"])
        [task] = await rig.tasks("failed")
        assert f"has not stopped after 3s: pod {job['metadata']['name']}" in task.error
        await rig.jobs(0)

        await rig.tide.retry(task.id, now=datetime.now(UTC))
        await rig.pod(job, 137)
        [job] = await rig.jobs(1)
        assert job["metadata"]["labels"]["tide.dev/attempt"] == "3"


@pytest.mark.parametrize(
    ("spec", "job", "words"),
    [
        ({}, {"input": "${fact.payload}"}, "job.input is too large"),
        ({}, {"env": {"BIG": "${fact.payload}"}}, "job.env.BIG is too large"),
        ({"parallelism": -1}, {}, "spec.parallelism"),
        ({"backofLimit": 1}, {}, "backofLimit"),
    ],
)
async def test_a_job_that_can_never_be_made_fails_at_once(rig, spec, job, words):
    await rig.define(spec=spec, job=job)
    async with rig.term():
        await rig.fire("é" * 130_000)
        [task] = await rig.tasks("failed")
    assert (task.attempt, words in task.error) == (1, True), task.error


async def test_a_running_job_that_the_ledger_does_not_know_is_left_alone(rig, new_database):
    await rig.define(spec={"ttlSecondsAfterFinished": 0})
    async with rig.term():
        await rig.fire()
        [stranger] = await rig.jobs(1)
    rig.store = await PostgresStore.open(new_database())
    async with rig.term():
        await rig.fire()
        await rig.finish((await rig.jobs(2))[1])
        [left] = await rig.jobs(1)
    await rig.store.close()
    assert left["metadata"]["uid"] == stranger["metadata"]["uid"]


async def test_an_api_server_outage_costs_no_attempt(rig, own_kube, spare_control_plane):
    async with await Kube.connect(own_kube.kubeconfig) as api:
        rig.api, rig.namespace = api, own_kube.namespace
        await rig.define(policy={"overlap": "allow"})
        async with rig.term():
            await rig.fire()
            await rig.jobs(1)
            await asyncio.to_thread(spare_control_plane.stop)
            try:
                await rig.fire()
                await rig.tasks("claimed", 2)
            finally:
                await asyncio.to_thread(spare_control_plane.start)
            for job in await rig.jobs(2):
                await rig.finish(job)
            assert [task.attempt for task in await rig.tasks("done", 2)] == [1, 1]
