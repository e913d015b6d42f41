"""All open work, in memory and without payloads, as of one revision of the store.

Queues and timers are derived from the rows, and are rebuilt from them whenever another engine has written.
"""

from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import datetime
from heapq import heappop, heappush

from tide_core.engine.timers import Timers
from tide_core.model.ledger import Head, ReflexState, Run, Task

TaskKey = tuple[str, int]


def position(run: Run) -> str:
    return run.position or run.id


@dataclass(slots=True)
class Line:
    """The tasks of a reflex that share a concurrency key."""

    waiting: list[tuple[str, TaskKey]] = field(default_factory=list)  # a heap, oldest run first
    resting: set[TaskKey] = field(default_factory=set)  # waiting to retry
    flying: int = 0


class Lane:
    """The open work of one reflex."""

    __slots__ = (
        "foreign",
        "groups",
        "held",
        "keyed",
        "lapsed",
        "lines",
        "pending",
        "ready",
        "runs",
        "startable",
        "state",
    )

    def __init__(self, state: ReflexState) -> None:
        self.state = state
        self.runs: OrderedDict[str, Run] = OrderedDict()  # oldest first
        self.pending: OrderedDict[str, Run] = OrderedDict()  # oldest first
        self.startable: OrderedDict[str, Run] = OrderedDict()  # pending, and waiting for nothing
        self.groups: dict[str, Run] = {}  # by coalescing key
        self.keyed = True  # without a concurrency key, tasks that were given one share a line with the rest
        self.lines: dict[str, Line] = {}
        self.ready: OrderedDict[str, Line] = OrderedDict()  # lines that may have a task to start
        self.held: dict[str, Line] = {}  # serial lines behind a run that has no tasks yet
        self.foreign: set[TaskKey] = set()  # claimed, but not by this engine
        self.lapsed: dict[TaskKey, Task] = {}


class Work:
    def __init__(self, head: Head) -> None:
        self.head = head
        self.spoiled = False  # it holds changes that were never committed, or the store has moved on
        self.definitions: dict[str, str] | None = None  # read when a load needs them
        self.lanes: dict[str, Lane] = {}
        self.runs: dict[str, Run] = {}
        self.tasks: dict[TaskKey, Task] = {}
        self.starting: OrderedDict[str, Lane] = OrderedDict()  # lanes with startable runs
        self.ready: OrderedDict[str, Lane] = OrderedDict()  # lanes that may have a task to start
        self.chain_sizes: dict[str, int] = {}
        self.unread = True  # due facts may be waiting in the store
        self.behind_since: datetime | None = None  # more facts have been due than a turn can take
        self.next_fact_at: datetime | None = None
        self.occurrence_timers: Timers[str] = Timers()
        self.stale_timers: Timers[str] = Timers()
        self.rate_timers: Timers[str] = Timers()
        self.run_timers: Timers[str] = Timers()
        self.task_timers: Timers[TaskKey] = Timers()

    def next_timer(self) -> datetime | None:
        timers = (self.occurrence_timers, self.stale_timers, self.rate_timers, self.run_timers, self.task_timers)
        return min(filter(None, (self.next_fact_at, *(each.first() for each in timers))), default=None)

    def add_run(self, run: Run) -> None:
        lane = self.lanes[run.reflex_id]
        self.runs[run.id] = run
        _insert(lane.runs, run)
        if run.state != "pending":
            return
        _insert(lane.pending, run)
        if run.coalescing is not None:
            lane.groups[run.coalescing] = run
        if run.due is not None:
            self.run_timers.set(run.id, run.due)
        elif not run.queued or next(iter(lane.runs)) == run.id:
            self.let_start(run)

    def let_start(self, run: Run) -> None:
        lane = self.starting[run.reflex_id] = self.lanes[run.reflex_id]
        lane.startable[run.id] = run

    def leave_pending(self, lane: Lane, run: Run) -> None:
        del lane.pending[run.id]
        lane.startable.pop(run.id, None)
        if run.due is not None:
            self.run_timers.set(run.id, None)
            run.due = run.token = None
        self.close_group(lane, run)
        if lane.held:
            lane.ready.update(lane.held)
            lane.held.clear()
            self.ready[run.reflex_id] = lane

    def close_group(self, lane: Lane, run: Run) -> None:
        if run.coalescing is not None:
            if lane.groups.get(run.coalescing) is run:
                del lane.groups[run.coalescing]
            run.coalescing = None

    def remove_run(self, lane: Lane, run: Run) -> None:
        del self.runs[run.id], lane.runs[run.id]
        if lane.pending:
            first = next(iter(lane.runs.values()))
            if first.queued and first.state == "pending" and first.due is None:
                self.let_start(first)

    def add_task(self, lane: Lane, run: Run, task: Task, ours: bool = False) -> None:
        """Put an open task where its state says that it belongs."""
        key = (task.run_id, task.seq)
        self.tasks[key] = task
        name = task.line if lane.keyed else ""
        line = lane.lines.get(name) or lane.lines.setdefault(name, Line())
        if task.state == "pending":
            heappush(line.waiting, (run.position or run.id, key))
            lane.ready[name] = line
            self.ready[task.reflex_id] = lane
        elif task.state == "retrying":
            line.resting.add(key)
            self.task_timers.set(key, task.due)
        else:
            line.flying += 1
            if not ours:
                lane.foreign.add(key)
                self.task_timers.set(key, task.due)

    def remove_task(self, lane: Lane, task: Task) -> None:
        """Call it before the task's state changes. An entry in `waiting` stays until it surfaces."""
        key = (task.run_id, task.seq)
        del self.tasks[key]
        name = task.line if lane.keyed else ""
        line = lane.lines[name]
        if task.state == "claimed":
            line.flying -= 1
            if key in lane.foreign:
                lane.foreign.remove(key)
                lane.lapsed.pop(key, None)
                self.task_timers.set(key, None)
        elif key in line.resting:
            line.resting.remove(key)
            self.task_timers.set(key, None)
        if line.waiting:
            lane.ready[name] = line
            self.ready[task.reflex_id] = lane
        elif not (line.flying or line.resting):
            self.drop_line(lane, name)

    def regroup(self, lane: Lane, keyed: bool) -> None:
        if keyed == lane.keyed:
            return
        keys = ((run.id, seq) for run in lane.runs.values() for seq in range(run.total))
        tasks = [(self.tasks[key], key not in lane.foreign) for key in keys if key in self.tasks]
        for task, _ in tasks:
            self.remove_task(lane, task)
        for name in list(lane.lines):
            self.drop_line(lane, name)
        lane.keyed = keyed
        for task, ours in tasks:
            self.add_task(lane, self.runs[task.run_id], task, ours)

    def drop_line(self, lane: Lane, name: str) -> None:
        del lane.lines[name]
        lane.ready.pop(name, None)
        lane.held.pop(name, None)

    def wake_tasks(self, now: datetime) -> None:
        """Queue the retries that are due and the leases that have lapsed."""
        for key in self.task_timers.pop_due(now):
            task = self.tasks[key]
            lane = self.ready[task.reflex_id] = self.lanes[task.reflex_id]
            if task.state == "claimed":
                lane.lapsed[key] = task
            else:
                name = task.line if lane.keyed else ""
                line = lane.ready[name] = lane.lines[name]
                line.resting.remove(key)
                heappush(line.waiting, (position(self.runs[task.run_id]), key))
        for reflex_id in self.rate_timers.pop_due(now):
            self.ready[reflex_id] = self.lanes[reflex_id]

    def first_waiting(self, line: Line) -> Task | None:
        while line.waiting:
            key = line.waiting[0][1]
            task = self.tasks.get(key)
            if task is not None and task.state != "claimed" and key not in line.resting:
                return task
            heappop(line.waiting)
        return None


def _insert(runs: OrderedDict[str, Run], run: Run) -> None:
    """Keep the order of positions. Only a run that `retry` reopens can be older than the last."""
    last = next(reversed(runs.values())) if runs and run.state != "pending" else None
    runs[run.id] = run
    if last is not None and position(last) > position(run):
        for younger in [other for other in runs.values() if position(other) > position(run)]:
            runs.move_to_end(younger.id)
