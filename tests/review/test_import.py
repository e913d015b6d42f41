import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.review.samples import NOW, write
from tide_core import occurrences_between
from tide_operator.resources.reflex import translate
from tide_operator.review.documents import parse


def cronjob(job=None, restart="Never", **spec):
    container = {"name": "main", "image": "backup:1", "args": ["${HOME} $(A)", "no", "0123", "12:30", "a\nb\n"]}
    template = {"spec": {"restartPolicy": restart, "containers": [container]}}
    defaults = {
        "schedule": "0 4 * * *",
        "timeZone": "UTC",
        "jobTemplate": {"spec": {"template": template, **(job or {})}},
    }
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": defaults | spec}


def imported(tide, document, *options):
    result = tide("import", write("a.yaml", document), "--at", NOW, *options)
    assert result.code == 0, result.err
    assert tide("lint", "-", stdin=result.out).code == 0
    return parse(result.out.encode())[0].value, result.err.splitlines()


def test_the_defaults_are_those_of_a_cronjob(tide):
    reflex, warnings = imported(tide, cronjob())
    assert (warnings, reflex["metadata"]) == ([], {"name": "backup"})
    assert reflex["spec"]["effect"]["job"]["spec"] == cronjob()["spec"]["jobTemplate"]["spec"]
    policy = translate(reflex).policy
    assert (policy.overlap, policy.catch_up, policy.late_limit, policy.timeout) == (
        "allow",
        "latest",
        None,
        timedelta(),
    )
    assert [policy.retry.delay(n + 1).seconds for n in range(policy.retry.max)] == [10, 20, 40, 80, 160, 320]


@pytest.mark.parametrize(
    ("document", "expected", "warning"),
    [
        (cronjob(concurrencyPolicy="Forbid"), {"overlap": "skip"}, "start a blocked run late"),
        (
            cronjob(concurrencyPolicy="Replace", startingDeadlineSeconds=200),
            {"overlap": "replace", "lateAfter": "3m20s"},
            None,
        ),
        (cronjob({"backoffLimit": 0}), {"retry": {"max": 0}}, None),
        (cronjob(restart="OnFailure"), {}, "a retry gets a new pod"),
        (cronjob(failedJobsHistoryLimit=5), {}, "history limits"),
        (cronjob(timeZone=None), {}, "UTC is assumed"),
        (cronjob(schedule="@every 90m"), {}, "@every"),
    ],
)
def test_policies_and_differences(tide, document, expected, warning):
    reflex, warnings = imported(tide, document)
    assert reflex["spec"]["policy"].items() >= expected.items()
    assert [warning in line for line in warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    "job", [{"activeDeadlineSeconds": 600}, {"completions": 5}, {"podFailurePolicy": {"rules": []}}]
)
def test_a_job_whose_retries_share_something_keeps_them(tide, job):
    spec = imported(tide, cronjob(job))[0]["spec"]
    assert spec["effect"]["job"]["spec"].items() >= (job | {"backoffLimit": 6}).items()
    assert (spec["policy"]["retry"], spec["policy"]["timeout"]) == ({"max": 0}, "0s")


def test_one_out_of_a_cluster(tide):
    document = cronjob(schedule="CRON_TZ=Asia/Tokyo 0 4 * * *", timeZone=None, suspend=True) | {"status": {}}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    document["metadata"] |= {"namespace": "db", "uid": "1", "labels": {"a": "b"}, "annotations": annotations}
    document["spec"]["jobTemplate"]["metadata"] = {"creationTimestamp": None, "annotations": {"a": "${b}"}}
    reflex, [warning] = imported(tide, {"apiVersion": "v1", "kind": "List", "items": [document]})
    assert reflex["metadata"] == {"name": "backup", "namespace": "db", "labels": {"a": "b"}}
    assert reflex["spec"]["trigger"] == {"cron": {"schedule": "0 4 * * *", "timeZone": "Asia/Tokyo"}}
    assert reflex["spec"]["effect"]["job"]["metadata"] == {"annotations": {"a": "$${b}"}}
    assert (reflex["spec"]["suspend"], "when it is resumed" in warning) == (True, True)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (cronjob(schedule="0 0 31 2 *"), "spec.schedule: '0 0 31 2 *' can never fire"),
        (cronjob(timeZone="Mars/Base"), "spec.timeZone: "),
        (cronjob(concurrencyPolcy="Forbid"), "did you mean 'concurrencyPolicy'"),
        (cronjob({"template": None}), "spec.jobTemplate.spec.template: is missing"),
        (cronjob({"backoffLimit": "3"}), "spec.jobTemplate.spec.backoffLimit: "),
    ],
)
def test_a_bad_one_is_named_and_stops_no_other(tide, bad, message):
    result = tide("import", write("a.yaml", bad, cronjob()))
    assert (result.code, len(parse(result.out.encode())), message in result.err) == (1, 1, True), result.err


def test_nothing_to_import(tide):
    assert "no CronJobs found" in tide("import", ".").err


def fires(fields, local):
    """Kubernetes' rule: every real minute whose wall clock fits, with restricted day fields joined by OR."""
    values = local.minute, local.hour, local.day, local.month, local.isoweekday() % 7
    minute, hour, day, month, weekday = (value in allowed for value, (_, allowed) in zip(values, fields, strict=True))
    star = fields[2][0] == "*" or fields[4][0] == "*"
    return minute and hour and month and ((day and weekday) if star else (day or weekday))


def field(rng, low, high):
    a, b = sorted(rng.sample(range(low, high + 1), 2))
    step = rng.randint(2, 4)
    everything = "*", range(low, high + 1)
    return rng.choice(
        [
            everything,
            everything,
            (f"*/{step}", range(low, high + 1, step)),
            (f"{a}-{b}", range(a, b + 1)),
            (f"{a},{b}", (a, b)),
        ]
    )


@pytest.mark.parametrize("seed", range(24))
def test_it_fires_when_the_cronjob_did_but_on_the_days_that_it_warns_of(tide, seed):
    rng = random.Random(seed)
    hours = field(rng, 0, 23) if seed % 2 else ("0-2", range(3))
    fields = [
        rng.choice([("30", [30]), ("0,30", [0, 30])]),
        hours,
        field(rng, 1, 31),
        field(rng, 1, 12),
        field(rng, 0, 6),
    ]
    zone = rng.choice(["Europe/Vienna", "America/Los_Angeles", "Africa/Cairo", "Asia/Kolkata", "Australia/Sydney"])
    reflex, warnings = imported(tide, cronjob(schedule=" ".join(text for text, _ in fields), timeZone=zone))
    start = datetime(2026, 3, 20, 12, tzinfo=UTC)
    instants = [start + timedelta(minutes=30 * n) for n in range(1, 48 * 365)]
    theirs = {instant for instant in instants if fires(fields, instant.astimezone(ZoneInfo(zone)))}
    ours = {each.at for each in occurrences_between(translate(reflex).trigger, start, instants[-1])}
    assert ours & theirs
    for instant in ours ^ theirs:
        assert f"{instant.astimezone(ZoneInfo(zone)):%Y-%m-%d} (daylight saving)" in json.dumps(warnings)
