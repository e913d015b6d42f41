"""The little that Tide keeps of a Job and of a pod."""

from dataclasses import dataclass
from datetime import datetime

from tide_operator.effects.job import names
from tide_operator.resources.base import Json

TaskKey = tuple[str, str]  # the namespace, and the task's id

# The kubelet reads the last 4 KiB of a termination message, and shares 12 KiB among a pod's containers.
_MESSAGE_BYTES = 4096
_POD_MESSAGE_BYTES = 12 * 1024


@dataclass(frozen=True, slots=True)
class View:
    namespace: str
    name: str
    uid: str
    task: str
    attempt: int
    created: str
    deleting: bool

    @property
    def key(self) -> TaskKey:
        return self.namespace, self.task


@dataclass(frozen=True, slots=True)
class Job(View):
    reflex: str
    declared: tuple[str, ...]
    ttl: int | None
    suspended: bool
    completions: int | None
    parallelism: int
    backoff_limit: int | None  # None when other rules decide which failures count
    complete: bool
    failure: str | None
    finished_at: datetime | None
    idle_since: datetime | None  # if it has no pod; None if it has had one


@dataclass(frozen=True, slots=True)
class Exit:
    code: int
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Pod(View):
    index: int | None
    live: bool
    containers: tuple[str, ...]
    running: frozenset[str]
    initializing: bool
    exits: dict[str, Exit]  # of its containers, and of an init container that failed
    disruption: str | None  # what stopped it from outside
    obstacle: str | None  # why it has not started
    message_limit: int
    idle_since: datetime  # if nothing in it runs


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 12 else None


def _common(metadata: Json) -> tuple[str, str, str, str, int, str, bool]:
    labels = metadata["labels"]
    identity = metadata["namespace"], metadata["name"], metadata["uid"], labels[names.TASK]
    attempt = _number(labels.get(names.ATTEMPT)) or 0
    return *identity, attempt, metadata["creationTimestamp"], "deletionTimestamp" in metadata


def _why(entry: Json | None) -> str | None:
    return ": ".join(filter(None, (entry.get("reason"), entry.get("message")))) or None if entry else None


def _conditions(status: Json, holding: str = "True") -> dict[str, Json]:
    return {each["type"]: each for each in status.get("conditions") or () if each["status"] == holding}


def job_of(body: Json) -> Job:
    metadata, spec = body["metadata"], body["spec"]
    notes = metadata.get("annotations") or {}
    status = body.get("status") or {}
    conditions = _conditions(status)
    # Kubernetes sets `startTime` anew when a suspended Job resumes.
    began = status.get("startTime") or (None if status.get("conditions") else metadata["creationTimestamp"])
    had_pods = any(status.get(key) for key in ("active", "terminating", "succeeded", "failed"))
    failed = conditions.get("Failed") or conditions.get("FailureTarget")
    end = conditions.get("Complete") or conditions.get("Failed")
    declared = notes.get(names.CONTAINERS) or spec["template"]["spec"]["containers"][0]["name"]
    ruled = spec.get("podFailurePolicy") or "backoffLimitPerIndex" in spec
    return Job(
        *_common(metadata),
        reflex=metadata["labels"].get(names.REFLEX, ""),
        declared=tuple(declared.split(",")),
        ttl=_number(notes.get(names.TTL)),
        suspended=bool(spec.get("suspend")),
        completions=spec.get("completions"),
        parallelism=spec.get("parallelism", 1),
        backoff_limit=None if ruled else spec.get("backoffLimit"),
        complete="Complete" in conditions,
        failure=(_why(failed) or "Failed") if failed else None,
        finished_at=datetime.fromisoformat(end.get("lastTransitionTime") or metadata["creationTimestamp"])
        if end
        else None,
        idle_since=datetime.fromisoformat(began) if began and not had_pods else None,
    )


def pod_of(body: Json) -> Pod:
    metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
    inits = spec.get("initContainers") or []
    sidecars = {each["name"] for each in inits if each.get("restartPolicy") == "Always"}
    init, main = (
        {each["name"]: each.get("state") or {} for each in status.get(key) or ()}
        for key in ("initContainerStatuses", "containerStatuses")
    )
    steps = {name: state for name, state in init.items() if name not in sidecars}
    exits = {
        name: Exit(end["exitCode"], end.get("reason", ""), end.get("message", ""))
        for name, state in (steps | main).items()
        if (end := state.get("terminated")) and (name in main or end["exitCode"])
    }
    waits = (
        f"container {name}: {_why(wait)}"
        for name, state in (init | main).items()
        if (wait := state.get("waiting")) and wait.get("reason") != "PodInitializing"
    )
    ends = [state.get("terminated", {}).get("finishedAt") for state in (init | main).values()]
    failed = status.get("phase") == "Failed"
    containers = len(inits) + len(spec["containers"]) + len(spec.get("ephemeralContainers") or ())
    return Pod(
        *_common(metadata),
        index=_number((metadata.get("annotations") or {}).get("batch.kubernetes.io/job-completion-index")),
        live=status.get("phase") not in ("Succeeded", "Failed"),
        containers=tuple(each["name"] for each in spec["containers"]),
        running=frozenset(name for name, state in main.items() if "running" in state),
        initializing=any("running" in state for state in steps.values()),
        exits=exits,
        disruption=_why(status if failed else None) or _why(_conditions(status).get("DisruptionTarget")),
        obstacle=next(waits, None) or _why(_conditions(status, "False").get("PodScheduled")),
        message_limit=min(_MESSAGE_BYTES, _POD_MESSAGE_BYTES // containers),
        idle_since=max(map(datetime.fromisoformat, filter(None, [metadata["creationTimestamp"], *ends]))),
    )
