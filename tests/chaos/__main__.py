"""Strike two operators with seeded faults under load, and check the promises of docs/promises.md. Needs root."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.chaos import checker
from tests.chaos.faults import FAULTS
from tests.chaos.guards import GUARDS
from tests.chaos.round import Round
from tide_operator.local.process import LocalError


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults, their order and their lengths (1)")
    parser.add_argument("--faults", type=positive, default=200, help="one every 4 s, on average (200)")
    parser.add_argument("--facts", type=positive, default=100_000, help="webhooks and outbox writes (100000)")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument(
        "--without",
        nargs="+",
        choices=GUARDS,
        default=[],
        metavar="GUARD",
        help=f"remove these guards, and succeed only if the checker notices each: {', '.join(GUARDS)}",
    )
    return parser.parse_args()


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def report(round, seen, broken):
    keys = {call.key for call in seen.calls if call.accepted}
    print(f"\n{round.struck.total()} faults in {round.elapsed():.0f}s")
    print(", ".join(f"{name} {count}" for name, count in sorted(round.struck.items())))
    print(f"acknowledged: {len(seen.senders.acknowledged):,} webhooks, {len(seen.senders.payments):,} outbox writes")
    print("answers to webhooks:", ", ".join(f"{n:,} of {status}" for status, n in sorted(seen.senders.answers.items())))
    print(f"ledger: {len(seen.facts):,} facts, {len(seen.runs):,} runs, {len(seen.tasks):,} tasks")
    print(f"receiver: {len(keys):,} keys, {sum(call.accepted for call in seen.calls) - len(keys):,} repeats")
    for name, samples in seen.memory.items():
        levels = [f"{size / 2**20:.0f} MiB and {count:,.0f} allocations" for size, count in checker.levels(samples)]
        print(f"{name}, up for {samples[-1][0] - samples[0][0]:.0f}s: {', then '.join(levels)}")
    print()
    for promise, lines in broken.items():
        print(f"BROKEN {len(lines):,} times: {promise}" if lines else f"held: {promise}")
        for line in lines[:5]:
            print(f"    {line}")


def main():
    given = options()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that the volume is unmounted
    directory = Path(tempfile.mkdtemp(prefix="tide-chaos-"))
    print(f"Seed {given.seed}. The logs are in {directory}, which is kept if the round fails.", flush=True)
    round = Round(directory, given.seed, given.faults, given.facts, given.only, given.without)
    try:
        seen = uvloop.run(round.play())
    except (LocalError, KeyboardInterrupt) as error:
        return str(error) or "interrupted"
    report(round, seen, broken := checker.broken(seen))
    if unnoticed := [name for name in given.without if not broken[GUARDS[name].promise]]:
        return f"The checker did not miss these guards: {', '.join(unnoticed)}"
    if not given.without and any(broken.values()):
        return 1
    shutil.rmtree(directory)
    return 0


sys.exit(main())
