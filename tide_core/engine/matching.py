"""Delivering facts to the reflexes that watch them."""

from collections.abc import Sequence
from datetime import datetime

from tide_core import schedule
from tide_core.compiled import Compiled
from tide_core.engine import announce, overlap, runs, scope
from tide_core.engine.occurrences import occurrence_json
from tide_core.engine.turn import RUNS_PER_TURN, Turn
from tide_core.engine.work import Lane
from tide_core.ids import parse_id
from tide_core.model.base import format_instant
from tide_core.model.ledger import Run, StoredFact
from tide_core.model.reflex import ENGINE_SIGNALS
from tide_core.store.port import Conflict
from tide_core.store.tables import RUNS

MAX_COALESCED = 10_000
MAX_COALESCED_BYTES = 32 << 20
_CHAINS_REMEMBERED = 50_000


async def match_stored(turn: Turn, limit: int) -> None:
    """Also makes sure that memory is current."""
    work = turn.work
    ledger = await turn.reader()
    work.unread = False  # before the read, so that news that comes during it is kept
    due = await ledger.due_facts(turn.now, limit)
    if due.revision != work.head.revision:
        raise Conflict
    work.next_fact_at = due.next_due
    taken = await _match(turn, due.facts)
    turn.facts.update((fact.id, fact) for fact in due.facts[:taken])
    more = due.more or taken < len(due.facts)
    work.unread |= more
    work.behind_since = (work.behind_since or turn.now) if more else None


async def match_fresh(turn: Turn) -> None:
    """Match what this turn made or was handed before it is stored, unless older facts are waiting."""
    fresh, turn.fresh = turn.fresh, []
    due = []
    for fact in fresh:
        if turn.work.unread or not can_skip_the_queue(fact, turn.now):
            turn.offer(fact)
        else:
            due.append(fact)
    taken = await _match(turn, due, new=True)
    turn.fresh[:0] = due[taken:]


def can_skip_the_queue(fact: StoredFact, now: datetime) -> bool:
    """Only the store can tell whether a fact with a dedupe key is a repeat."""
    return fact.dedupe_key is None and (fact.not_before is None or fact.not_before <= now)


async def _match(turn: Turn, facts: Sequence[StoredFact], new: bool = False) -> int:
    """Returns how many of them the turn had room for."""
    sizes = turn.work.chain_sizes
    if len(sizes) > _CHAINS_REMEMBERED and not turn.in_hand:
        sizes.clear()
    if unknown := list({fact.root for fact in facts if fact.root is not None and fact.root not in sizes}):
        counted = await (await turn.reader()).chain_sizes(unknown)
        sizes.update((root, counted.get(root, 0)) for root in unknown)
    parked = []
    taken = 0
    for fact in facts:
        if len(turn.new_runs) >= RUNS_PER_TURN:
            break
        taken += 1
        if new:
            turn.new_facts[fact.id] = fact
            turn.tell("fact.ingested", None, fact)
        if (fact.depth or fact.root) and (reason := _runaway(turn, fact)):
            fact.state, fact.closed_at, fact.note = "parked", None, reason
            parked.append(fact)
            continue
        fact.state, fact.closed_at, fact.note = "delivered", turn.now, None
        turn.in_hand[fact.id] = fact
        if fact.root is not None:
            sizes[fact.root] += 1
        if _deliver(turn, fact):
            turn.report.facts_matched += 1
        else:
            turn.tell("fact.unmatched", None, fact)
    if parked:
        await _announce_parked(turn, parked)
    return taken


def _runaway(turn: Turn, fact: StoredFact) -> str | None:
    settings = turn.settings
    if fact.released or (fact.kind == "signal" and fact.topic.startswith(ENGINE_SIGNALS)):
        return None
    if fact.depth > settings.max_chain_depth:
        return f"its chain is {fact.depth} facts deep, and max_chain_depth is {settings.max_chain_depth}"
    if fact.root is not None and turn.work.chain_sizes[fact.root] >= settings.max_chain_facts:
        return f"fact {fact.root} has already led to {settings.max_chain_facts} facts (max_chain_facts)"
    return None


def source_run_id(cause: str | None) -> str | None:
    """The run that a fact's cause names."""
    kind, _, id = (cause or "").partition(":")
    return parse_id(id.partition(".")[0]) if kind in ("task", "run") else None


async def _announce_parked(turn: Turn, facts: Sequence[StoredFact]) -> None:
    ids = {id for fact in facts if (id := source_run_id(fact.cause))}
    sources = {run.id: run for run in await (await turn.reader()).get(RUNS, list(ids))}
    for fact in facts:
        run = sources.get(source_run_id(fact.cause) or "")
        reflex_id, run_id = (run.reflex_id, run.id) if run and run.identity == fact.identity else (None, None)
        turn.report.parked += 1
        turn.tell("fact.parked", reflex_id, fact)
        message = f"fact {fact.id} is parked: {fact.note}"
        if not fact.quiet and (
            alarm := announce.signal(turn, "tide.parked", fact.identity, reflex_id, run_id, "parked", message)
        ):
            alarm.dedupe_key = fact.root or fact.id  # one runaway chain is one alarm


def _deliver(turn: Turn, fact: StoredFact) -> bool:
    if fact.kind == "manual":
        target = turn.rules.reflexes.get(fact.topic)
        return target is not None and target.reflex.identity == fact.identity and _wake(turn, target, fact)
    matched = False
    for compiled in turn.rules.listeners.get((fact.identity, fact.kind, fact.topic), ()):
        armed_at = turn.work.lanes[compiled.reflex.id].state.armed_at
        if (fact.at >= armed_at or fact.early or fact.due >= armed_at) and _fits(compiled, fact):
            matched |= _wake(turn, compiled, fact)
    return matched


def _fits(compiled: Compiled, fact: StoredFact) -> bool:
    trigger = compiled.reflex.trigger.fact
    assert trigger is not None
    if fact.kind == "run":
        document = fact.document
        return announce.wants(trigger, document["result"], document["again"])
    return trigger.op is None or trigger.op == fact.op


def passes_when(compiled: Compiled, fact: StoredFact, now: datetime) -> bool:
    when = compiled.when
    return when is None or bool(when(scope.variables(compiled, when.uses, now, (fact,))))


def _wake(turn: Turn, compiled: Compiled, fact: StoredFact) -> bool:
    reflex = compiled.reflex
    lane = turn.work.lanes[reflex.id]
    field = "when"
    try:
        if compiled.when is not None and not passes_when(compiled, fact, turn.now):
            return False
        field, group = "policy.coalesce.key", ""
        if fact.kind != "manual" and (key := compiled.coalesce_key):
            group = scope.key_of(key, scope.variables(compiled, key.uses, turn.now, (fact,)))
    except Exception as error:
        awake = reflex.enabled or fact.kind == "manual"
        runs.skip(turn, _run_for(turn, lane, fact), "error" if awake else "disabled", f"{field}: {error}")
        return True
    if fact.kind == "manual":
        run = _run_for(turn, lane, fact)
        if schedule.is_scheduled(reflex.trigger):
            run.occurrence_json = occurrence_json(reflex, schedule.Occurrence(format_instant(fact.at), fact.at))
        overlap.admit(turn, lane, compiled, [run])
    elif not reflex.enabled:
        runs.skip(turn, _run_for(turn, lane, fact), "disabled", "the reflex is disabled")
    elif reflex.policy.coalesce is None:
        runs.open_run(turn, _run_for(turn, lane, fact))
    elif not _join(turn, lane, group, fact):
        run = _run_for(turn, lane, fact)
        run.coalescing = group
        runs.open_run(turn, run, turn.now + reflex.policy.coalesce.window)
    return True


def _run_for(turn: Turn, lane: Lane, fact: StoredFact) -> Run:
    run = runs.new_run(turn, lane.state, f"fact:{fact.id}")
    run.depth, run.root, run.quiet, run.by_hand = fact.depth, fact.root, fact.quiet, fact.kind == "manual"
    return run


def _join(turn: Turn, lane: Lane, group: str, fact: StoredFact) -> bool:
    run = lane.groups.get(group)
    if run is None or run.due is None:
        return False
    place = len(run.joined or ()) + 2
    # An attempt holds all of them in memory, so the larger they are, the fewer share a run.
    if min(fact.due, turn.now) >= run.due or place > MAX_COALESCED or place * fact.size > MAX_COALESCED_BYTES:
        turn.work.close_group(lane, run)
        turn.runs[run.id] = run
        return False
    if run.id not in turn.runs or run.joined is None:
        run.joined = list(run.joined or ())  # the last turn's commit may still hold the old list
        turn.runs[run.id] = run
    run.joined.append(fact.id)
    return True
