"""Measure Tide: python -m tests.bench [SECTION...]. With no section, the first one."""

import argparse
import inspect
import tempfile
from importlib import import_module
from pathlib import Path

import uvloop

from tide_operator.local import Postgres

SECTIONS = {
    "pgqueuer": "rivals.measure",
    "peers": "rivals.measure_others",
    "cronjobs": "cronjobs.measure",
    "intakes": "intakes.measure",
    "engine": "engine.measure",
    "soak": "engine.measure_soak",
    "operator": "scale.measure",
    "effects": "effects.measure",
    "reads": "reads.measure",
    "review": "review.measure",
}


def run(section):
    module, name = SECTIONS[section].split(".")
    measure = getattr(import_module(f"tests.bench.{module}"), name)
    if not inspect.iscoroutinefunction(measure):
        return measure()
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        assert postgres.sql("select current_setting('fsync'), current_setting('synchronous_commit')") == "on|on"
        return uvloop.run(measure(postgres.dsn))


parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"all, or any of: {', '.join(SECTIONS)}")
chosen = parser.parse_args().sections or ["pgqueuer"]
if unknown := set(chosen) - {*SECTIONS, "all"}:
    parser.error(f"there is no section {unknown.pop()}; choose from all, {', '.join(SECTIONS)}")
for section in SECTIONS if "all" in chosen else chosen:
    print(f"\n{section}", flush=True)
    for row in run(section):
        value = f"{row['value']:,.0f}" if row["value"] >= 100 else f"{row['value']:.2f}"
        print(f"  {row['name']:<64}{value:>10} {row['unit']}", flush=True)
