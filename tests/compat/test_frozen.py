"""What earlier releases left behind. If one of these fails, mend the code or add a migration: never the folder."""

import json
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import asyncpg
import pytest

from tests.compat.freeze import ARMED_AT, FROZEN_AT, HERE, migrations
from tests.compat.host import NAMESPACE, Host, reflexes_in
from tests.support.cli import run_tide
from tide_core.admission import Rejected
from tide_core.postgres import PostgresStore
from tide_operator.review.manifests import read

RELEASES = sorted(path.parent for path in HERE.glob("*/ledger.sql"))
OPEN = ("pending", "claimed", "retrying")


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
async def frozen(release, database):
    """The rows as the release wrote them, and today's engine on them."""
    connection = await asyncpg.connect(database)
    await connection.execute((release / "ledger.sql").read_text())
    rows = {}
    for table in ("facts", "runs", "tasks", "reflexes"):
        records = await connection.fetch(f"select to_json(t) from tide.{table} t")
        rows[table] = [SimpleNamespace(**json.loads(record[0])) for record in records]
    await connection.close()
    store = await PostgresStore.open(database, installation="tide/tide")
    yield SimpleNamespace(**rows, host=Host(store))
    await store.close()


def same(row, old, names):
    return all(getattr(row, name) == getattr(old, name) for name in names.split())


def test_a_released_migration_is_never_edited(release):
    released = json.loads((release / "migrations.json").read_text())
    assert list(migrations().items())[: len(released)] == list(released.items())


def test_there_is_a_frozen_release():
    assert RELEASES


def test_its_manifests_pass_lint(release):
    result = run_tide("lint", release / "examples")
    assert result.returncode == 0, result.stdout


def test_its_manifests_come_back_from_the_api_server_as_written(release, kube):
    kube.apply(release / "examples")
    stored = {(each["kind"], each["metadata"]["name"]): each["spec"] for each in kube.list("reflexes,intakes")}
    assert stored == {(each.kind, each.name): each.body["spec"] for each in read([release / "examples"]).manifests}


async def test_every_row_is_read_whole(frozen):
    assert {fact.kind for fact in frozen.facts} == {"write", "signal", "manual", "run"}
    assert {fact.state for fact in frozen.facts} == {"pending", "delivered", "parked"}
    assert {run.state for run in frozen.runs} == {"pending", "fanned", "settled", "skipped"}
    assert {task.state for task in frozen.tasks} == {*OPEN, "done", "failed", "cancelled"}
    ledger = frozen.host.tide.ledger
    for old in frozen.facts:
        fact = await ledger.fact(old.id)
        assert same(fact, old, "identity kind state note cause depth dedupe_key")
        assert fact.document == old.body | {"id": old.id}
    for old in frozen.runs:
        run = await ledger.run(old.id)
        assert same(run, old, "reflex_id cause version state note total done failed cancelled")
        assert run.occurrence == old.occurrence_json
    for old in frozen.tasks:
        task = await ledger.task(f"{old.run_id}.{old.seq}")
        assert same(task, old, "unit state attempt error")
        assert (task.row, task.output) == (old.row_json, old.output_json)


async def test_the_same_manifests_are_no_edit(release, frozen):
    tide = frozen.host.tide
    report = await tide.load(reflexes_in(release), at=FROZEN_AT)
    versions = {id: standing.version for id, standing in (await tide.standings(report.loaded)).items()}
    assert versions == {old.id: old.version for old in frozen.reflexes if not old.removed}


async def test_its_last_accepted_definitions_still_run(release, frozen):
    reflexes = reflexes_in(release)
    await frozen.host.tide.load([Rejected(each.id, "a bad edit") for each in reflexes], at=FROZEN_AT, isolate=True)
    assert {each.id: each for each in frozen.host.tide.reflexes()} == {each.id: each for each in reflexes}


async def test_open_work_goes_on_and_nothing_is_repeated(release, frozen):
    host, ledger = frozen.host, frozen.host.tide.ledger
    await host.tide.load(reflexes_in(release), at=FROZEN_AT + timedelta(minutes=2))
    await host.advance(FROZEN_AT + timedelta(minutes=2))

    runs, calls = {run.id: run for run in frozen.runs}, Counter(host.keys)
    for old in frozen.tasks:
        assert calls[f"{old.reflex_id}:{runs[old.run_id].cause}:{old.unit}"] == (old.state in OPEN)
    assert set(calls.values()) == {1}
    beats = await ledger.runs(reflex_id=f"{NAMESPACE}/heartbeat")
    assert sorted(run.scheduled_at for run in beats) == [ARMED_AT + timedelta(seconds=s) for s in range(5, 136, 5)]
    repeat = {"kind": "write", "entity": "payments", "op": "insert", "at": FROZEN_AT, "dedupeKey": "pay-1"}
    assert await host.tide.ingest(repeat, identity=NAMESPACE) is None

    await host.advance(FROZEN_AT + timedelta(hours=25))
    for old in frozen.runs:
        if old.state in ("pending", "fanned"):
            assert (await ledger.run(old.id)).result == "Succeeded"
    for old in frozen.facts:
        if old.state == "pending":
            assert await ledger.runs_of(old.id)
        elif old.state == "parked":
            assert await ledger.release_parked(old.id)
