"""Guards that `--without` takes out of the running operators, each with the promise that must then be found broken."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name


@dataclass
class Guard:
    promise: str
    target: str
    replace: Callable

    def remove(self):
        path, _, name = self.target.rpartition(".")
        owner = resolve_name(path)
        original = getattr(owner, name)
        replacement = self.replace(original)
        setattr(owner, name, property(replacement) if isinstance(original, property) else replacement)


GUARDS = {}


def without(name, promise, target):
    return lambda replace: GUARDS.setdefault(name, Guard(promise, target, replace))


@without("commit-before-answer", "no acknowledged fact is lost", "tide_operator.controller.ledger.Ledger.ingest_many")
def _answer_anyway(ingest_many):
    async def careless(self, facts, **options):
        with suppress(Exception):
            return await ingest_many(self, facts, **options)
        return [None] * len(facts)

    return careless


@without("dedupe", "no fact is doubled or made up", "tide_operator.intakes.webhook._fitted")
def _no_key(_):
    return lambda key: None


@without("fencing", "each run has all its tasks, and true counts", "tide_core.postgres.sql.commit")
def _commit_on_any_revision(commit):
    def unguarded(*arguments):
        statement, values = commit(*arguments)
        return re.sub(r"where revision = \S+ - 1", "", statement), values

    return unguarded


@without("catch-up", "each slot has one row", "tide_core.schedule.newest_between")
def _only_the_newest(newest_between):
    return lambda *arguments: (None, newest_between(*arguments)[1][-1:])


@without("reclaim", "nothing is left open", "tide_core.engine.claiming._reclaim")
def _forget_lapsed_claims(_):
    return lambda turn, lane, compiled, task: lane.lapsed.pop((task.run_id, task.seq))


@without("task-key", "each effect arrives, under one key", "tide_core.engine.attempt.Attempt.task_key")
def _key_for_each_attempt(task_key):
    return lambda self: task_key.fget(self) + "+" * (self.attempt - 1)


@without("announce-once", "each settlement is announced once", "tide_core.engine.announce.settlement")
def _announce_twice(settlement):
    def twice(turn, run):
        settlement(turn, run)
        run.announced = ""
        settlement(turn, run)

    return twice


@without("forget", "memory does not grow", "tide_core.engine.runner.Runner.forget")
def _keep_every_attempt(forget):
    kept = []

    def keeping(self, workers):
        kept.extend(workers)
        forget(self, workers)

    return keeping
