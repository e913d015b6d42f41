"""The Job of one attempt, as a document."""

from typing import Any

from pydantic_core import to_json

from tide_core.effect import Context
from tide_core.errors import PermanentError
from tide_core.model.base import format_instant
from tide_core.templates import as_text
from tide_operator.effects.job import names
from tide_operator.resources.base import REFLEX, Json

# A pod's annotations hold 256 KiB together; the rest is for those that the author and the cluster add.
MAX_INPUT = 240 * 1024
# Linux starts no program that has a longer `NAME=value`.
MAX_VARIABLE = 128 * 1024 - 1

_MOUNT = {"name": names.INPUT_VOLUME, "mountPath": names.INPUT_FOLDER, "readOnly": True}
_VOLUME = {
    "name": names.INPUT_VOLUME,
    "downwardAPI": {
        "items": [{"path": "input.json", "fieldRef": {"fieldPath": f"metadata.annotations['{names.INPUT}']"}}]
    },
}


def _texts(entries: Json | None) -> dict[str, str]:
    return {key: "" if value is None else as_text(value) for key, value in (entries or {}).items()}


def check_input(call: Json) -> tuple[str, dict[str, str]]:
    """The input file and the variables of a rendered call, if a pod can hold them."""
    content = to_json(call.get("input"))
    if len(content) > MAX_INPUT:
        raise PermanentError(
            f"job.input is too large: {len(content):,} bytes as JSON, and a pod can be given {MAX_INPUT:,}; "
            "pass ids and let the Job fetch the data, or use select.mode each"
        )
    env = _texts(call.get("env"))
    for name, value in env.items():
        if "\0" in value:
            raise PermanentError(f"job.env.{name} holds a NUL character, which no variable can; pass it in job.input")
        if (size := len(f"{name}={value}".encode())) > MAX_VARIABLE:
            raise PermanentError(
                f"job.env.{name} is too large: {size:,} bytes, and a variable holds {MAX_VARIABLE:,}; "
                "pass it in job.input"
            )
    return content.decode(), env


def _container(container: Json, env: dict[str, str]) -> Json:
    # The kubelet expands $(NAME) and turns $$ into $. Ours come first, so that the author's can refer to them.
    ours = [{"name": name, "value": value.replace("$", "$$")} for name, value in env.items()]
    theirs = [variable for variable in container.get("env") or () if variable["name"] not in env]
    return container | {"env": ours + theirs, "volumeMounts": [*(container.get("volumeMounts") or ()), _MOUNT]}


def job_for(call: Json, ctx: Context, owner_uid: str) -> Json:
    namespace, reflex = ctx.reflex_id.split("/")
    content, env = check_input(call)
    scheduled_at = format_instant(ctx.scheduled_at) if ctx.scheduled_at else ""
    env = dict(zip(names.TIDE_ENV, (ctx.task_key, str(ctx.attempt), scheduled_at), strict=True)) | env
    labels = {
        names.REFLEX: names.reflex_label(reflex),
        names.RUN: ctx.run_id,
        names.TASK: ctx.task_id,
        names.ATTEMPT: str(ctx.attempt),
    }

    spec: dict[str, Any] = {key: value for key, value in call["spec"].items() if value is not None}
    if "backoffLimitPerIndex" not in spec:
        spec.setdefault("backoffLimit", 0)
    pod = spec["template"]["spec"]
    pod = pod | {
        "restartPolicy": "Never",
        "volumes": [*(pod.get("volumes") or ()), _VOLUME],
        **{
            key: [_container(each, env) for each in pod[key]]
            for key in ("containers", "initContainers")
            if pod.get(key)
        },
    }
    declared = [container["name"] for container in pod["containers"]]
    own = spec["template"].get("metadata") or {}
    annotations = {"kubectl.kubernetes.io/default-container": declared[0]} | (own.get("annotations") or {})
    spec["template"] = spec["template"] | {
        "metadata": own
        | {"labels": (own.get("labels") or {}) | labels, "annotations": annotations | {names.INPUT: content}},
        "spec": pod,
    }

    notes = {names.CONTAINERS: ",".join(declared)}
    # Kubernetes would delete the Job whether or not its result is recorded, so the janitor keeps this time instead.
    if (ttl := spec.pop("ttlSecondsAfterFinished", None)) is not None:
        notes[names.TTL] = str(ttl)
    metadata = call.get("metadata") or {}
    owner = {
        "apiVersion": REFLEX.api_version,
        "kind": REFLEX.kind,
        "name": reflex,
        "uid": owner_uid,
        "controller": True,
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "namespace": namespace,
            "name": names.job_name(reflex, ctx.task_id, ctx.attempt),
            "labels": _texts(metadata.get("labels")) | labels,
            "annotations": _texts(metadata.get("annotations")) | notes,
            "ownerReferences": [owner],
        },
        "spec": spec,
    }
