"""The store port's executable definition. A check raises AssertionError if the store breaks it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from tide_core.errors import TideError
from tide_core.ids import new_id
from tide_core.model.ledger import Definition, Head, Receipt, ReflexState, Run, StoredFact, Task
from tide_core.store.port import MAX_BATCH_BYTES, UNREAD, Aged, Changes, Conflict, Session, Store
from tide_core.store.tables import FACTS, RUNS, TABLES, TASKS, Table

Check = Callable[[Store], Awaitable[None]]
STORE_CONTRACT: dict[str, Check] = {}
NOW = datetime(2026, 3, 1, 12, 0, 0, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def _check(check: Check) -> Check:
    STORE_CONTRACT[check.__name__] = check
    return check


def _same(found: object, wanted: object) -> None:
    if found != wanted:  # not `assert`, which `python -O` removes
        raise AssertionError(f"wanted {wanted!r}, found {found!r}")


async def _raises(kind: type[Exception], call: Awaitable[object]) -> None:
    with suppress(kind):
        await call
        raise AssertionError(f"wanted {kind.__name__}")


def _fact(**fields: Any) -> StoredFact:
    return replace(StoredFact(new_id(), None, "signal", "paid", NOW, "{}", 2), **fields)


def _run(**fields: Any) -> Run:
    return replace(Run(new_id(), "a", None, f"fact:{new_id()}", "v1", NOW), **fields)


def _table(row: object) -> Table[Any]:
    return next(table for table in TABLES if isinstance(row, table.row))


def _by_table(rows: Any) -> dict[Table[Any], list[Any]]:
    return {table: [row for row in rows if _table(row) is table] for table in map(_table, rows)}


async def _commit(store: Session, changes: Changes) -> set[str]:
    return await store.commit(store.seal(changes))


async def _write(store: Session, *new: object, changed: Any = (), **rest: Any) -> set[str]:
    head = await store.head()
    return await _commit(
        store, Changes(replace(head, revision=head.revision + 1), _by_table(new), _by_table(changed), **rest)
    )


async def _append(store: Store, *facts: StoredFact) -> set[str]:
    return await store.append(facts, "writer")


@_check
async def rows_come_back_exactly(store: Store) -> None:
    text = '{"z":9007199254740993,"a":1e22,"ü":"😀"}'
    run = _run(root=new_id(), joined=[new_id()], position=new_id(), token=2**63 - 1, occurrence_json=text)
    rows = [
        _fact(body=text, identity="ü", root=new_id(), not_before=NOW, dedupe_key="'\\"),
        run,
        Task(run.id, 7, "a", "unit", "line", text, output_json='"hello"', error="é"),
        ReflexState("a", None, "v1", NOW, NOW, NOW, starts_json="[]"),
        Definition("a", text),
        Receipt("once", NOW),
    ]
    await _write(store, *rows)
    for row in rows:
        table = _table(row)
        _same(await store.get(table, [table.key_of(row)] * 2), [row])
    _same(await store.get(RUNS, [new_id()]), [])


@_check
async def large_batches_come_back_exactly(store: Store) -> None:
    for joined in (None, [new_id()]):
        runs = [
            _run(token=n or None, note=f"'{n}\\", due=NOW + HOUR * n, joined=joined if n % 2 else None)
            for n in range(300)
        ]
        facts = [_fact(body=f'{{"n":{2**70 + n}}}', early=n % 2 == 0, root=new_id()) for n in range(300)]
        await _write(store, *runs, offers=facts)
        runs = [replace(run, state="fanned", total=n, note=None) for n, run in enumerate(runs)]
        await _write(store, changed=runs)
        _same((await store.find(RUNS, limit=300), await store.find(FACTS, limit=300)), (runs[::-1], facts[::-1]))


@_check
async def sealed_changes_do_not_follow_their_rows(store: Store) -> None:
    run = _run()
    sealed = store.seal(Changes(Head(1), _by_table([run])))
    run.state = "settled"
    await store.commit(sealed)
    _same(await store.find(RUNS), [replace(run, state="pending")])


@_check
async def an_update_leaves_payloads_alone(store: Store) -> None:
    run = _run()
    task = Task(run.id, 0, "a", row_json='{"id":1}')
    await _write(store, run, task)
    await _write(store, changed=[replace(task, row_json=UNREAD, state="done")])
    _same(await store.find(TASKS), [replace(task, state="done")])


@_check
async def a_commit_against_an_old_revision_writes_nothing(store: Store) -> None:
    run, fact = _run(), _fact()
    await _append(store, fact)
    await _commit(store, Changes(Head(1, "set", "owner"), _by_table([run, Task(run.id, 0, "a")])))
    stale = Changes(Head(1, "other"), _by_table([_run()]), _by_table([replace(run, done=1)]), {FACTS: [fact.id]})
    stale.offers, stale.emptied_runs, stale.first_load = [_fact()], [run.id], True
    await _raises(Conflict, _commit(store, stale))
    _same(await store.head(), Head(1, "set", "owner"))
    _same((await store.find(RUNS), await store.find(FACTS), len(await store.find(TASKS))), ([run], [fact], 1))


@_check
async def of_racing_commits_one_wins(store: Store) -> None:
    racers = [_commit(store, Changes(Head(1), _by_table([_run()]))) for _ in range(8)]
    outcomes = await asyncio.gather(*racers, return_exceptions=True)
    _same(sum(isinstance(outcome, Conflict) for outcome in outcomes), 7)
    _same(len(await store.find(RUNS)), 1)


@_check
async def a_second_run_for_a_cause_fails_the_whole_commit(store: Store) -> None:
    run = _run()
    await _write(store, run, _run(cause=run.cause, reflex_id="b"))
    await _raises(TideError, _write(store, _fact(), _run(cause=run.cause)))
    _same(((await store.head()).revision, await store.find(FACTS)), (1, []))
    _same(await store.runs_caused([("a", run.cause), ("c", run.cause)]), [run])


@_check
async def a_repeat_is_not_stored(store: Store) -> None:
    first = _fact(dedupe_key="k")
    others = [_fact(dedupe_key="k", **other) for other in ({"identity": "t"}, {"topic": "x"}, {"kind": "write"})]
    plain = [_fact(), _fact()]
    _same(await _append(store, first, _fact(dedupe_key="k"), *others, *plain), {f.id for f in (first, *others, *plain)})
    new = _fact(dedupe_key="new")
    _same(await _write(store, offers=[_fact(dedupe_key="k"), new]), {new.id})
    await _write(store, removals={FACTS: [first.id]})
    _same(await _append(store, first), {first.id})


@_check
async def of_racing_repeats_one_is_stored(store: Store) -> None:
    keys = [str(n) for n in range(200)]
    racers = [_append(store, *(_fact(dedupe_key=key) for key in keys[::step])) for step in (1, -1) * 3]
    _same(sum(map(len, await asyncio.gather(*racers))), 200)


@_check
async def the_lock_keeps_commits_waiting_but_not_appends(store: Store) -> None:
    async with store.locked() as session:
        rival = asyncio.ensure_future(_commit(store, Changes(Head(1, "rival"))))
        _same(len(await _append(store, _fact())), 1)
        await _commit(session, Changes(Head(1, "holder")))
    await _raises(Conflict, rival)
    _same(await store.head(), Head(1, "holder"))


@_check
async def due_facts_are_shared_between_identities(store: Store) -> None:
    delayed = [_fact(not_before=NOW + HOUR * n) for n in (2, 1)]
    busy, quiet = [_fact() for _ in range(9)], _fact(identity="quiet", not_before=NOW)
    await _append(store, *delayed, _fact(state="parked"), *busy, quiet)
    due = await store.due_facts(NOW, 4)
    _same((due.facts, due.more, due.next_due, due.revision), ([*busy[:2], quiet], True, NOW + HOUR, 0))
    due = await store.due_facts(NOW, 100)
    _same((due.facts, due.more), ([*busy, quiet], False))


@_check
async def a_backlog_does_not_starve_delayed_facts(store: Store) -> None:
    plain, delayed = [_fact() for _ in range(3)], [_fact(not_before=NOW) for _ in range(3)]
    await _append(store, *plain, *delayed)
    _same((await store.due_facts(NOW, 2)).facts, [plain[0], delayed[0]])


@_check
async def due_facts_are_bounded_in_bytes(store: Store) -> None:
    facts = [_fact(size=MAX_BATCH_BYTES // 2) for _ in range(3)]
    await _append(store, *facts)
    due = await store.due_facts(NOW, 100)
    _same((due.facts, due.more), (facts[:2], True))


@_check
async def the_first_load_marks_waiting_facts(store: Store) -> None:
    await _append(store, _fact())
    await _write(store, first_load=True)
    await _append(store, _fact())
    _same([fact.early for fact in await store.find(FACTS)], [False, True])


@_check
async def open_work_has_no_payloads_and_no_staged_tasks(store: Store) -> None:
    pending, fanned = _run(), _run(state="fanned")
    live = [Task(fanned.id, 0, "a", row_json="{}"), Task(fanned.id, 1, "a", state="claimed")]
    over = Task(fanned.id, 2, "a", state="done")
    await _write(store, pending, fanned, _run(state="settled"), Task(pending.id, 0, "a"), *live, over)
    runs, tasks = await store.open_work()
    _same(sorted(runs, key=RUNS.key_of), [pending, fanned])
    _same(sorted(tasks, key=TASKS.key_of), [replace(live[0], row_json=UNREAD), live[1]])
    await _write(store, emptied_runs=[fanned.id])
    _same([task.run_id for task in await store.find(TASKS)], [pending.id])


@_check
async def listings_filter_order_and_page(store: Store) -> None:
    runs = [_run(reflex_id="ab"[n % 2], total=n, scheduled_at=NOW - HOUR * n if n else None) for n in range(6)]
    tasks = [Task(run.id, seq, "a") for run in runs[:2] for seq in (2, 10)]
    await _write(store, *runs, *tasks)
    _same(await store.find(RUNS, [("identity", "=", None)], 2, before=runs[4].id), [runs[3], runs[2]])
    _same(await store.find(RUNS, [("scheduled_at", "<=", NOW)], 1, order="scheduled_at"), [runs[1]])
    _same(await store.find(RUNS, [("total", "in", (1, 2, 3)), ("total", ">=", 3)]), [runs[3]])
    _same(await store.find(TASKS, before=(runs[1].id, 10)), tasks[2::-1])
    _same(await store.newest_runs(["a", "b", "c"], [("total", "<", 5)], 2, 3), runs[4:1:-1])


@_check
async def chains_count_delivered_facts(store: Store) -> None:
    root = new_id()
    await _write(store, _fact(root=root, state="delivered"), _fact(root=root), _fact(root=new_id(), state="delivered"))
    _same(dict(await store.chain_sizes([root, new_id()])), {root: 1})


@_check
async def rows_age_in_the_order_of_their_keys(store: Store) -> None:
    runs, fact = [_run(settled_at=NOW + HOUR), _run(scheduled_at=NOW)], _fact(closed_at=NOW + HOUR)
    await _write(store, *runs, fact, *(Task(run.id, seq, "a") for run in runs for seq in (0, 1)))
    _same(await store.aged(FACTS, None, 5), [Aged(fact.id, NOW, NOW + HOUR)])
    _same(await store.aged(RUNS, runs[0].id, 5), [Aged(runs[1].id, NOW, None, scheduled=True)])
    wanted = [Aged((runs[0].id, 1), NOW, NOW + HOUR), Aged((runs[1].id, 0), NOW, None)]
    _same(await store.aged(TASKS, (runs[0].id, 0), 2), wanted)


@_check
async def listeners_hear_of_writes_that_name_an_origin(store: Store) -> None:
    heard: asyncio.Queue[str] = asyncio.Queue()
    listener = asyncio.ensure_future(store.listen(heard.put_nowait))
    try:
        async with asyncio.timeout(30):
            _same(await heard.get(), "")
            await _write(store)
            await _raises(Conflict, _commit(store, Changes(Head(1), origin="loser")))
            await _write(store, origin="engine")
            await _append(store, _fact())
            _same([await heard.get(), await heard.get()], ["engine", "writer"])
    finally:
        listener.cancel()
        await asyncio.wait([listener])
