"""Lint, the admission webhook and the operator, on the same manifests and a real API server."""

import json

from tests.cluster.controller.test_webhook import refuses, webhook  # noqa: F401 (a fixture)
from tests.review.samples import typed, write
from tests.support import eventually
from tests.support.cli import run_tide
from tests.support.kube import condition
from tide_core import version_of
from tide_operator.resources.reflex import translate
from tide_operator.review.manifests import read

SQL = "connection: {secretKeyRef: {name: db, key: uri}}"
RIGHT = [
    "policy:\nparams:\nsuspend:\neffect: {http: {url: 'http://a', headers: }}",
    "trigger: {clock: {every: day, at: 12:30, timeZone: UTC}}\nsuspend: yes",
    "trigger: {clock: {every: month, day: 31, at: '03:00', timeZone: UTC, skipDates: [2026-12-25, 12-31]}}",
    "trigger: {interval: {every: 5h, epoch: 2026-01-01T00:00:00Z}}",
    "trigger: {fact: {signal: [a, b]}}\nwhen: fact.payload.id > 1",
    "params: {country: NO, zip: 0123, rate: 2.0, id: 9007199254740993, none: null, day: 2026-01-01}",
    "params: {base: &base {a: 1}, more: {<<: *base, b: 2}, twice: 1, twice: 2}",
    "when: null\nselect: null\npolicy: {concurrency: null}",
    "effect: {http: {url: 'http://a/${now}', body: {clear: null}}}",
]
# Only lint sees how these were typed, so it says more than the others can.
AS_TYPED = ["on: {manual: {}}", "trigger: {manual: }"]
WRONG = [
    *AS_TYPED,
    "polcy: {}",
    "policy: {timeout: 30}",
    "policy: {concurrency: '3'}",
    "policy: {concurrency: 0}",
    "suspend: 'false'",
    "trigger: {cron: {schedule: 0 0 31 2 *}}",
    "trigger: {cron: {schedule: '@daily', time_zone: UTC}}",
    "trigger: {clock: {every: day, at: '03:00', timeZone: Mars/Base}}",
    "when: now",
    "effect: {log: {message: '${row.id}'}}",
    "effect: {log: {message: NO}}",
    "effect: {log: {message: a}, emit: {signal: a}}",
    "effect: {sql: {" + SQL + ", statement: 'select ${now}'}}",
    "effect: {job: {spec: {}}}",
    "select: {items: [1]}",
    "trigger: {fact: {signal: me}}\neffect: {emit: {signal: me}}",
]
# The webhook lets these in with a warning, since another object or a new image can make them right.
UNREADY = ["trigger: {fact: {run: nobody}}"]


def test_they_agree(own_kube, start_operator, webhook, tmp_path):  # noqa: F811
    specs = {f"case-{n}": spec for n, spec in enumerate(RIGHT + WRONG + UNREADY)}
    for name, spec in specs.items():
        write(tmp_path / f"{name}.yaml", typed(spec, name))
    linted = {name: [] for name in specs}
    for finding in json.loads(run_tide("lint", tmp_path, "-n", own_kube.namespace, "-o", "json").stdout):
        if finding["severity"] == "error":
            linted[finding["object"].partition("/")[2]].append(finding["message"])
    assert [specs[name] for name in specs if not linted[name]] == RIGHT

    own_kube.run("apply", "--filename", str(tmp_path))  # no webhook answers yet, so only the schema can refuse
    stored = {each["metadata"]["name"] for each in own_kube.list("reflexes")}
    start_operator(webhook=webhook)
    eventually(lambda: refuses(own_kube))
    eventually(lambda: all(condition(each, "Ready") for each in own_kube.list("reflexes")))
    served = {each["metadata"]["name"]: each for each in own_kube.list("reflexes")}

    for name, spec in specs.items():
        asked = own_kube.run("apply", "--dry-run=server", "--filename=-", stdin=typed(spec, f"{name}-again"))
        assert asked.returncode == (spec in WRONG), (spec, asked.stderr)
        if name not in stored:
            assert spec in WRONG
            continue
        ready = condition(served[name], "Ready")
        assert ready["status"] == str(spec in RIGHT), (spec, ready)
        if spec in RIGHT:  # the same values too, not just the same verdict
            [manifest] = read([tmp_path / f"{name}.yaml"], own_kube.namespace).manifests
            assert served[name]["status"]["version"] == version_of(translate(manifest.body, manifest.namespace)), spec
        elif spec not in AS_TYPED:
            assert ready["message"] == "; ".join(linted[name]), spec
            assert linted[name][0].partition(": ")[0] in asked.stderr, (spec, asked.stderr)
