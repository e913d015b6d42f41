"""Backs up, loses and restores a ledger, by the steps of "Backup and restore" in docs/operating.md."""

import json
import re
import shlex
import subprocess
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import urlsplit

from tests.support import ROOT, eventually
from tests.support.kube import reflex
from tests.support.service import Service
from tide_operator.local import program

STEPS = (ROOT / "docs" / "operating.md").read_text().partition("## Backup and restore")[2]


def listed(kube, *arguments):
    result = kube.tide(*arguments, "-o", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_no_occurrence_runs_again_unasked(start_operator, own_kube, postgres, database):
    kube, psql = own_kube, program("psql")
    assert re.search(r"(?s)Stop the operator.*`paused`.*`tide cancel`.*`skipBefore`.*`tide backfill`", STEPS)
    pg_dump, *options = shlex.split(re.search(r"`(pg_dump [^`]*)`", STEPS)[1])

    with Service() as service:

        def calling(name, trigger, body, **policy):
            effect = {"http": {"url": f"{service.url}/{name}", "body": body}}
            return reflex(name, trigger=trigger, effect=effect, policy=policy)

        def ticks():
            return [request.json for request in service.at("/tick")]

        patient = {"max": 1000, "backoff": "fixed", "base": "1s"}
        kube.apply(
            calling("tick", {"interval": {"every": "1s"}}, {"at": "${occurrence.at}"}, overlap="allow", maxCatchUp=500),
            calling("finished", {"manual": {}}, {}, retry=patient),
            calling("unfinished", {"manual": {}}, {}, retry=patient),
        )
        away = {"/finished", "/unfinished"}
        service.answer = lambda request: (503 if request.path in away else 200, {})
        operator = start_operator()
        for name in ("finished", "unfinished"):
            kube.wait_ready(name)
            assert kube.tide("fire", name).returncode == 0
        eventually(lambda: ticks() and service.at("/finished") and service.at("/unfinished"))
        backup = subprocess.check_output([psql.with_name(pg_dump), *options, database])

        # Life goes on, and then the ledger is lost.
        away.remove("/finished")
        kube.wait_result("finished")
        known = len(ticks())
        eventually(lambda: len(ticks()) >= known + 3)
        operator.stop()
        lost_at, ran_since, before = datetime.now(UTC), ticks()[known + 1]["at"], len(service.requests)
        postgres.sql("drop schema tide cascade", urlsplit(database).path[1:])
        away.clear()

        # 1 and 2: restore, and start paused.
        subprocess.run([psql, "-Xq", "-v", "ON_ERROR_STOP=1", database], input=backup, check=True, capture_output=True)
        operator = start_operator(paused=True)

        # 3: cancel the open runs that had finished.
        for name in ("finished", "tick"):
            for run in listed(kube, "runs", name):
                if run["result"] in ("Pending", "Running"):
                    assert kube.tide("cancel", run["id"]).returncode == 0
        assert [run["result"] for run in listed(kube, "runs", "unfinished")] == ["Running"]
        assert len(service.requests) == before
        operator.stop()

        # 4: go on from the instant of the loss.
        start_operator(skipBefore=lost_at.isoformat())
        kube.wait_result("unfinished")
        resumed = datetime.now(UTC)
        eventually(lambda: datetime.fromisoformat(ticks()[-1]["at"]) > resumed)
        assert {request.path for request in service.requests[before:]} == {"/tick", "/unfinished"}
        assert len({request.headers["Idempotency-Key"] for request in service.at("/unfinished")}) == 1
        assert set(Counter(tick["at"] for tick in ticks()).values()) == {1}
        runs = {run["cause"]: run for run in listed(kube, "runs", "tick", "--limit", "1000")}
        slots = sorted(datetime.fromisoformat(cause.partition(":")[2]) for cause in runs)
        assert (slots[-1] - slots[0]).total_seconds() == len(slots) - 1
        skipped = {cause: run for cause, run in runs.items() if run["result"] == "Skipped"}
        assert f"occurrence:{ran_since}" in skipped
        assert all(datetime.fromisoformat(cause.partition(":")[2]) < lost_at for cause in skipped)

        # Asked, it runs one again, under the key that it had.
        assert kube.tide("backfill", "tick", "--from", ran_since, "--to", ran_since).returncode == 0
        eventually(lambda: ticks().count({"at": ran_since}) == 2)
        again = [request for request in service.at("/tick") if request.json == {"at": ran_since}]
        assert again[0].headers["Idempotency-Key"] == again[1].headers["Idempotency-Key"]
