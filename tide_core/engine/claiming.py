"""Choosing the tasks that start now: fairly between tenants and reflexes, and within each reflex's limits."""

from collections import deque
from collections.abc import Collection
from heapq import heappop
from itertools import islice

from tide_core.compiled import Compiled
from tide_core.engine import runs
from tide_core.engine.attempt import Attempt
from tide_core.engine.fanout import facts_in_hand
from tide_core.engine.rate import Window
from tide_core.engine.runner import Runner
from tide_core.engine.turn import Turn
from tide_core.engine.work import Lane, Line, Work, position
from tide_core.model.ledger import Task
from tide_core.model.policy import Policy


def claim(turn: Turn, budget: int, slots: int | None, only: Collection[str] | None = None) -> None:
    """Start up to `budget` attempts, so that at most `slots` are in flight."""
    work = turn.work
    work.wake_tasks(turn.now)
    tenants: dict[str | None, deque[Lane]] = {}
    for reflex_id, lane in work.ready.items():
        if only is None or reflex_id in only:
            tenants.setdefault(lane.state.identity, deque()).append(lane)
    while tenants and budget > 0:
        share = max(budget // len(tenants), 1)
        for identity, lanes in list(tenants.items()):
            each = max(share // len(lanes), 1)
            for _ in range(min(share, len(lanes))):
                if budget <= 0:
                    return
                lane = lanes.popleft()
                compiled = turn.rules.reflexes.get(lane.state.id)
                if compiled is None:
                    del work.ready[lane.state.id]
                elif (wanted := min(each, budget, room(turn.runner, slots, compiled, budget))) > 0:
                    budget -= (got := _claim_from(turn, lane, compiled, wanted))
                    if got == wanted and lane.state.id in work.ready:
                        lanes.append(lane)
            if not lanes:
                del tenants[identity]


def room(runner: Runner, slots: int | None, compiled: Compiled, wanted: int) -> int:
    """A reflex takes at most half of what the others leave, and a tenant three quarters, so some slots stay free."""
    if slots is None or compiled.effect.resumable:
        return wanted
    free = slots - runner.busy
    reflex, tenant = runner.busy_reflexes[compiled.reflex.id], runner.busy_tenants[compiled.reflex.identity]
    return min((free - reflex + 1) // 2, (3 * free - tenant + 3) // 4)


def _claim_from(turn: Turn, lane: Lane, compiled: Compiled, wanted: int) -> int:
    work, policy, reflex_id = turn.work, compiled.reflex.policy, lane.state.id
    window = policy.rate_limit and Window(policy.rate_limit, lane.state, turn.now)
    if window:
        wanted = min(wanted, window.room)
    before = len(turn.workers)
    for task in list(islice(lane.lapsed.values(), wanted)):
        _reclaim(turn, lane, compiled, task)
    end = before + wanted
    while lane.ready and len(turn.workers) < end:
        name, line = lane.ready.popitem(last=False)
        while (next_task := next_in(work, lane, name, line, policy)) is not None:
            if len(turn.workers) == end:
                lane.ready[name] = line
                break
            heappop(line.waiting)
            line.flying += 1
            next_task.attempt += 1
            _start(turn, compiled, next_task, anew=True)
    got = len(turn.workers) - before
    if window and got:
        turn.state_of(lane).starts_json = window.spend(got)
    if not (lane.ready or lane.lapsed):
        del work.ready[reflex_id]
    elif window and not window.room:
        del work.ready[reflex_id]
        work.rate_timers.set(reflex_id, window.opens_at)
    else:
        work.ready.move_to_end(reflex_id)
    return got


def next_in(work: Work, lane: Lane, name: str, line: Line, policy: Policy) -> Task | None:
    """The task of this line that may start, if any."""
    task = work.first_waiting(line)
    if task is None:
        if not (line.flying or line.resting):
            work.drop_line(lane, name)
        return None
    if policy.order == "serial":
        if line.flying or line.resting:
            return None
        if lane.pending and position(next(iter(lane.pending.values()))) < line.waiting[0][0]:
            lane.held[name] = line
            return None
    return task if policy.concurrency is None or line.flying < policy.concurrency else None


def _reclaim(turn: Turn, lane: Lane, compiled: Compiled, task: Task) -> None:
    """The task keeps its place among those in flight."""
    run, key = turn.work.runs[task.run_id], (task.run_id, task.seq)
    resumed = compiled.effect.resumable
    if not resumed:
        task.error = f"attempt {task.attempt} was lost: its process stopped, or its lease lapsed"
        if task.attempt - task.spent > compiled.reflex.policy.retry.max:
            runs.close_task(turn, lane, run, task, "failed")
            return
        task.attempt += 1
    del lane.lapsed[key]
    lane.foreign.remove(key)
    turn.report.reclaimed += 1
    turn.tell("task.reclaimed", task.reflex_id, None, run, task)
    _start(turn, compiled, task, anew=not resumed)


def _start(turn: Turn, compiled: Compiled, task: Task, anew: bool) -> None:
    run = turn.work.runs[task.run_id]
    task.state, task.token, task.due, task.version = "claimed", turn.token, turn.lease_end, compiled.version
    if anew:
        timeout = compiled.reflex.policy.timeout
        task.started_at = turn.now
        task.deadline = turn.now + timeout if timeout and compiled.effect.resumable else None
    attempt = Attempt(turn.runner, compiled, run, task, turn.token, turn.now)
    if attempt.fact_ids:
        attempt.facts = facts_in_hand(turn, attempt.fact_ids)
    turn.tasks[attempt.key] = task
    turn.runner.add(attempt)
    turn.workers.append(attempt)
    turn.report.executed += 1
    turn.tell("task.started", task.reflex_id, None, run, task)
