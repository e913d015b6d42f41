"""What a Job and its pods say of an attempt.

Only the containers that the Reflex declares count: an injected one keeps the pod, and so the Job, open for ever.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tide_operator.effects.job.views import Job, Pod
from tide_operator.outbound.values import exact_json


@dataclass(frozen=True, slots=True)
class Succeeded:
    pod: Pod | None  # the one whose message is the output


@dataclass(frozen=True, slots=True)
class Failed:
    why: str
    pod: Pod | None = None
    container: str | None = None  # the one whose log explains it


@dataclass(frozen=True, slots=True)
class Stalled:
    """Nothing runs, which is a failure if it lasts."""

    why: str
    subject: Job | Pod  # its Events may say more
    ended: int  # how many pods are over: one more is progress


Verdict = Succeeded | Failed | Stalled | None


def working(job: Job, pod: Pod) -> bool:
    return pod.live and (pod.initializing or not pod.running.isdisjoint(job.declared))


def _exited_cleanly(job: Job, pod: Pod) -> bool:
    return all(name in pod.exits and pod.exits[name].code == 0 for name in job.declared)


def _failure(job: Job, pod: Pod) -> Failed | None:
    outside = pod.disruption or ("it was deleted" if pod.deleting else None)
    for name, end in pod.exits.items():
        if end.code and (name in job.declared or name not in pod.containers):
            reasons = "; ".join(filter(None, (end.reason, outside)))
            return Failed(f"container {name} of pod {pod.name} ended with exit code {end.code} ({reasons})", pod, name)
    if not pod.live and (pod.disruption or not _exited_cleanly(job, pod)):
        return Failed(f"pod {pod.name} was stopped ({outside or 'no reason given'})", pod, job.declared[0])
    return None


def judge(job: Job, its_pods: Iterable[Pod]) -> Verdict:
    """None while it is at work."""
    pods = sorted(its_pods, key=lambda pod: (pod.index or 0, pod.created, pod.name))
    clean = [pod for pod in pods if _exited_cleanly(job, pod)]
    # A program that is told to stop often exits 0 with its work undone.
    won = [pod for pod in clean if not (pod.deleting or pod.disruption)]
    lost = [failure for pod in pods if (failure := _failure(job, pod))]
    ended = {pod.name for pod in clean} | {failure.pod.name for failure in lost if failure.pod}

    if job.completions is None:  # a work queue: one success, and the others have ended
        enough = len(ended) == len(pods) >= job.parallelism
    else:
        enough = len({pod.name if pod.index is None else pod.index for pod in won}) >= job.completions
    if job.complete or (won and enough):
        return Succeeded(next(iter(won or clean), None))
    if job.deleting:
        return Failed("it was deleted")
    if job.failure and not job.failure.startswith("BackoffLimitExceeded"):
        last = lost[-1] if lost else Failed("")
        return Failed("; ".join(filter(None, (job.failure, last.why))), last.pod, last.container)
    if lost and (job.failure or (job.backoff_limit is not None and len(lost) > job.backoff_limit)):
        return lost[-1]
    if job.failure:
        cause = next((pod.disruption for pod in pods if pod.disruption), "deleted or evicted")
        return Failed(f"its pod was stopped before it finished ({cause})")

    if job.suspended or any(working(job, pod) for pod in pods):
        return None
    for pod in pods:
        if pod.live and pod.name not in ended:
            return Stalled(f"pod {pod.name} could not start ({pod.obstacle or 'Pending'})", pod, len(ended))
    for pod in pods:
        if pod.live and pod.running:
            held = f"the injected container {min(pod.running)} kept pod {pod.name} open, so the next could not start"
            return Stalled(f"{held} (make it a native sidecar)", pod, len(ended))
    return Stalled("no pod could be created", job, len(ended))


def output_of(job: Job, pod: Pod | None) -> Any:
    """The first container's termination message. One that may not be whole is marked as such."""
    if pod is None:
        return {"truncated": True, "text": "", "reason": "the pod was deleted before its message could be read"}
    message = pod.exits[job.declared[0]].message
    if len(message.encode()) >= pod.message_limit:
        reason = f"the kubelet cuts this pod's termination message at {pod.message_limit} bytes"
        return {"truncated": True, "text": message, "reason": reason}
    try:
        return exact_json(message)
    except ValueError:
        return message.removesuffix("\n") or None
