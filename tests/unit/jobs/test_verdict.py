"""States that are hard to bring about on real pods, as the kubelet and the Job controller write them."""

import pytest

from tide_operator.effects.job.verdict import Failed, Stalled, Succeeded, judge, output_of
from tide_operator.effects.job.views import job_of, pod_of

AT = "2026-03-01T00:00:00Z"
RUNNING = {"running": {}}


def metadata(name, **more):
    labels = {"tide.dev/task": "t.0", "tide.dev/attempt": "1"}
    return {"namespace": "n", "name": name, "uid": name, "labels": labels, "creationTimestamp": AT, **more}


def job(declared="main", condition=None, reason="", **spec):
    conditions = [{"type": condition, "status": "True", "reason": reason}] if condition else []
    notes = {"tide.dev/containers": declared}
    spec = {"completions": 1, "backoffLimit": 0, **spec}
    return job_of({"metadata": metadata("j", annotations=notes), "spec": spec, "status": {"conditions": conditions}})


def ended(code, message=""):
    return {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}}


def pod(name="p", phase="Running", init=None, meta=None, status=None, **states):
    def listed(states):
        return [{"name": name, "state": state} for name, state in (states or {}).items()]

    return pod_of(
        {
            "metadata": metadata(name, **(meta or {})),
            "spec": {"containers": listed(states), "initContainers": listed(init)},
            "status": {"phase": phase, "containerStatuses": listed(states), "initContainerStatuses": listed(init)}
            | (status or {}),
        }
    )


def test_a_pod_has_stood_still_only_since_its_last_init_container_ended():
    step = {"terminated": {"exitCode": 0, "finishedAt": "2026-03-01T02:00:00Z"}}
    assert pod(main={"waiting": {}}).idle_since.hour == 0
    assert pod(init={"step": step}, main={"waiting": {}}).idle_since.hour == 2


def shard(name, index):
    return pod(name, meta={"annotations": {"batch.kubernetes.io/job-completion-index": index}}, main=ended(0))


WAITING = {"waiting": {"reason": "PodInitializing"}}
EVICTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]}
LOST = pod("a", "Failed", main=ended(1))


@pytest.mark.parametrize(
    ("job", "pods", "kind", "words"),
    [
        # Only declared containers count.
        (job(), [pod(main=ended(0), proxy=RUNNING)], Succeeded, ""),
        (job(), [pod(main=ended(3), proxy=RUNNING)], Failed, "exit code 3"),
        (job(), [pod(main=RUNNING, proxy=ended(1))], type(None), ""),
        (
            job("main", "Failed", "BackoffLimitExceeded"),
            [pod(phase="Failed", main=ended(0), proxy=ended(1))],
            Succeeded,
            "",
        ),
        (job("main,upload"), [pod(main=ended(0), upload=RUNNING)], type(None), ""),
        (job("main,upload"), [pod(main=ended(0), upload=ended(2))], Failed, "container upload"),
        (job(backoffLimit=1), [pod(main=ended(1), proxy=RUNNING)], Stalled, "injected container proxy"),
        # A clean exit on being told to stop is not success.
        (
            job("main", "FailureTarget", "BackoffLimitExceeded"),
            [pod(status=EVICTED, main=ended(0))],
            Failed,
            "Eviction",
        ),
        (
            job("main", "FailureTarget", "DeadlineExceeded"),
            [pod(meta={"deletionTimestamp": AT}, main=ended(0))],
            Failed,
            "DeadlineExceeded",
        ),
        (
            job(),
            [pod(phase="Failed", status={"reason": "DeadlineExceeded"}, main=ended(0))],
            Failed,
            "DeadlineExceeded",
        ),
        (job("main", "Failed", "BackoffLimitExceeded"), [], Failed, "deleted or evicted"),
        # Starting.
        (job(), [pod(phase="Pending", init={"fetch": RUNNING}, main=WAITING)], type(None), ""),
        (job(), [pod(phase="Failed", init={"fetch": ended(7)}, main=WAITING)], Failed, "container fetch"),
        (job(suspend=True), [], type(None), ""),
        (job(), [], Stalled, "no pod"),
        (job(completions=2), [pod("a", main=RUNNING), pod("b", "Pending", main=WAITING)], type(None), ""),
        # Several pods.
        (job(backoffLimit=1), [LOST, pod("b", main=RUNNING)], type(None), ""),
        (job(backoffLimit=1), [LOST, pod("b", main=ended(0))], Succeeded, ""),
        (job(podFailurePolicy={"rules": [{}]}), [LOST, pod("b", main=RUNNING)], type(None), ""),
        (job(completions=2), [shard("a", "0"), shard("b", "0")], Stalled, ""),
        (job(completions=2), [shard("a", "0"), shard("b", "1")], Succeeded, ""),
        (job(completions=None, parallelism=2), [pod("a", main=ended(0)), pod("b", main=RUNNING)], type(None), ""),
        (job(completions=None, parallelism=2), [pod("a", main=ended(0)), pod("b", main=ended(0))], Succeeded, ""),
    ],
)
def test_verdict(job, pods, kind, words):
    verdict = judge(job, pods)
    assert type(verdict) is kind
    assert words in getattr(verdict, "why", "")


@pytest.mark.parametrize(
    ("message", "output"),
    [('{"id": 9007199254740993}\n', {"id": 9007199254740993}), ('"hello"', "hello"), ("{oops\n", "{oops"), ("", None)],
)
def test_the_output_is_json_if_the_message_is(message, output):
    assert output_of(job(), pod(main=ended(0, message))) == output


def test_a_message_that_may_be_cut_is_marked_even_if_it_reads_as_json():
    assert output_of(job(), pod(main=ended(0, "1" * 4096)))["truncated"]
    crowded = pod(main=ended(0, "é" * 1536), a=RUNNING, b=RUNNING, init={"c": ended(0)})
    assert "3072 bytes" in output_of(job(), crowded)["reason"]
    assert output_of(job(), None)["truncated"]
