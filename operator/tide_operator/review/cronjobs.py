"""A CronJob as a Reflex that behaves the same, with a warning for each difference."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from tide_core.model.base import FieldPath, Flag, JsonMap, Model, Text, explain, format_duration
from tide_core.model.trigger import Trigger
from tide_core.schedule import describe
from tide_core.templates import literal
from tide_operator.resources.base import API_VERSION, Invalid
from tide_operator.resources.reflex import translate
from tide_operator.review.documents import Path
from tide_operator.review.findings import Finding
from tide_operator.review.manifests import Manifest
from tide_operator.review.offsets import shifts

NO_LIMIT = 1_000_000  # the largest `concurrency`; a Job's is 10 unless it is set
_JOB_RETRIES = 6
# With any of these, a retry by a new Job would differ from the Job's own.
_JOB_RETRIES_ITSELF = ("activeDeadlineSeconds", "podFailurePolicy", "backoffLimitPerIndex", "successPolicy")
_OVERLAP = {"Allow": "allow", "Forbid": "skip", "Replace": "replace"}
_BOOKKEEPING = ("kubectl.kubernetes.io/last-applied-configuration", "argocd.argoproj.io/tracking-id")
_SOURCES = {
    "spec.trigger.cron.schedule": ("spec", "schedule"),
    "spec.trigger.cron.timeZone": ("spec", "timeZone"),
    "spec.effect.job": ("spec", "jobTemplate"),
    "spec.policy.retry.max": ("spec", "jobTemplate", "spec", "backoffLimit"),
}

_Whole = Annotated[int, Field(strict=True, ge=0, lt=2**31)]


class _Labelled(Model):
    model_config = ConfigDict(extra="ignore")

    labels: dict[str, Text] | None = None
    annotations: dict[str, Text] | None = None

    def kept(self) -> dict[str, Any]:
        annotations = {key: value for key, value in (self.annotations or {}).items() if key not in _BOOKKEEPING}
        return {key: value for key, value in (("labels", self.labels), ("annotations", annotations)) if value}


class _JobTemplate(Model):
    metadata: _Labelled | None = None
    spec: JsonMap


class _CronJobSpec(Model):
    schedule: Text
    time_zone: Text | None = None
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] | None = None
    starting_deadline_seconds: _Whole | None = None
    suspend: Flag | None = None
    successful_jobs_history_limit: _Whole | None = None
    failed_jobs_history_limit: _Whole | None = None
    job_template: _JobTemplate


class _CronJob(Model):
    model_config = ConfigDict(extra="ignore")

    metadata: _Labelled
    spec: _CronJobSpec


def is_cronjob(manifest: Manifest) -> bool:
    return (manifest.group, manifest.kind) == ("batch", "CronJob")


def convert(
    manifest: Manifest, now: datetime, default_zone: str | None = None
) -> tuple[dict[str, Any] | None, list[Finding]]:
    """The Reflex and the differences, or None and the errors."""
    try:
        cronjob = _CronJob.model_validate(manifest.body, by_name=False)
        reflex = _reflex(manifest, cronjob, default_zone)
        trigger = translate(reflex).trigger
    except (ValidationError, Invalid) as error:
        problems = error.problems if isinstance(error, Invalid) else explain(error)
        located = [(_source(path), message) for path, message in problems]
        return None, [manifest.finding("error", "invalid", path, f"{path}: {message}") for path, message in located]
    reflex["spec"]["intent"] = f"Run the {manifest.name} job {describe(trigger)}."
    differences = [(FieldPath(("spec", *path)), text) for path, text in _differences(cronjob.spec, trigger, now)]
    if not (_schedule(cronjob.spec)[1] or default_zone):
        advice = "UTC is assumed; if the controller manager runs in another zone, pass --time-zone"
        differences.append((FieldPath(("spec", "timeZone")), f"none is set, so {advice}"))
    return reflex, [manifest.finding("warning", "differs", path, f"{path}: {text}") for path, text in differences]


def _source(path: FieldPath) -> FieldPath:
    """The CronJob's field behind one of the Reflex."""
    for prefix, source in _SOURCES.items():
        steps = tuple(prefix.split("."))
        if path[: len(steps)] == steps:
            return FieldPath((*source, *path[len(steps) :]))
    return path


def _schedule(spec: _CronJobSpec) -> tuple[str, str | None]:
    """Older CronJobs name their zone in the schedule, and that one wins."""
    prefix = re.match(r"\s*(?:CRON_)?TZ=(\S+)\s+", spec.schedule)
    return (spec.schedule[prefix.end() :], prefix[1]) if prefix else (spec.schedule, spec.time_zone)


def _retries_itself(job: dict[str, Any]) -> bool:
    many = any(job.get(key) not in (None, 1) for key in ("completions", "parallelism"))
    return many or any(job.get(key) is not None for key in _JOB_RETRIES_ITSELF)


def _reflex(manifest: Manifest, cronjob: _CronJob, default_zone: str | None) -> dict[str, Any]:
    spec = cronjob.spec
    schedule, zone = _schedule(spec)
    job = _without_nulls(spec.job_template.spec)
    if isinstance(pod := _pod(job), dict) and "restartPolicy" in pod:
        pod["restartPolicy"] = "Never"

    policy: dict[str, Any] = {"overlap": _OVERLAP[spec.concurrency_policy or "Allow"], "catchUp": "latest"}
    if spec.starting_deadline_seconds is not None:
        policy["lateAfter"] = format_duration(timedelta(seconds=max(spec.starting_deadline_seconds, 1)))
    if policy["overlap"] == "allow":
        policy["concurrency"] = NO_LIMIT
    policy["timeout"] = "0s"
    if _retries_itself(job):
        if "backoffLimitPerIndex" not in job:
            job.setdefault("backoffLimit", _JOB_RETRIES)
        policy["retry"] = {"max": 0}
    else:
        retries = job.pop("backoffLimit", _JOB_RETRIES)
        retries = min(retries, NO_LIMIT) if type(retries) is int else retries
        policy["retry"] = {"max": retries} | ({"base": "10s", "maxDelay": "6m"} if retries else {})

    labelled = spec.job_template.metadata.kept() if spec.job_template.metadata else {}
    place = {"namespace": manifest.namespace} if manifest.namespace else {}
    return {
        "apiVersion": API_VERSION,
        "kind": "Reflex",
        "metadata": {"name": manifest.name, **place, **cronjob.metadata.kept()},
        "spec": {
            "intent": "Imported.",
            "trigger": {"cron": {"schedule": schedule, "timeZone": zone or default_zone or "UTC"}},
            "effect": {"job": ({"metadata": literal(labelled)} if labelled else {}) | {"spec": job}},
            "policy": policy,
            **({"suspend": True} if spec.suspend else {}),
        },
    }


def _pod(job: dict[str, Any]) -> Any:
    template = job.get("template")
    return template.get("spec") if isinstance(template, dict) else None


def _without_nulls(value: Any) -> Any:
    """A copy, less the `creationTimestamp: null` and the like that kubectl prints."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _differences(spec: _CronJobSpec, trigger: Trigger, now: datetime) -> Iterator[tuple[Path, str]]:
    for shift in shifts(trigger, now)[:2]:
        skipped = f"skips that run, and the Reflex runs at {shift.local + shift.change:%H:%M}"
        outcome = skipped if shift.is_gap else "runs twice, and the Reflex runs once, at the first"
        yield ("schedule",), f"{shift} (daylight saving): the CronJob {outcome}"
    if "@every" in spec.schedule:
        yield ("schedule",), "the CronJob counts @every from its creation, and the Reflex from 1970-01-01T00:00Z"
    if spec.concurrency_policy == "Forbid":
        yield (
            ("concurrencyPolicy",),
            "the CronJob may start a blocked run late, once the earlier one ends, and the Reflex records it as "
            "skipped; to start it late, set `overlap: queue` and `maxCatchUp: 1`",
        )
    if spec.starting_deadline_seconds == 0:
        yield ("startingDeadlineSeconds",), "0 would skip every run, so `lateAfter` is 1s"
    if spec.suspend:
        yield (
            ("suspend",),
            "when it is resumed, the CronJob starts the last run that it missed, and the Reflex does not",
        )
    if spec.successful_jobs_history_limit not in (None, 3) or spec.failed_jobs_history_limit not in (None, 1):
        key = (
            "successfulJobsHistoryLimit"
            if spec.successful_jobs_history_limit not in (None, 3)
            else "failedJobsHistoryLimit"
        )
        yield (key,), "history limits are not kept: the last few Jobs stay, and `tide runs` lists every run"
    job, here = spec.job_template.spec, ("jobTemplate", "spec")
    if _pod(job).get("restartPolicy") == "OnFailure":
        yield (*here, "template", "spec", "restartPolicy"), "a retry gets a new pod, so an emptyDir does not outlive it"
