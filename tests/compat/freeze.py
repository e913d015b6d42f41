"""Freezes this release's examples, migrations and a ledger in a folder of its own: `python -m tests.compat.freeze`.

Run it once for each release that changes one of them. A frozen folder is never edited.
"""

import asyncio
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from tests.compat.host import NAMESPACE, Host, reflexes_in
from tests.support import ROOT, eventually_async
from tide_core import PermanentError
from tide_core.postgres import PostgresStore
from tide_operator.local import Postgres, program

HERE = Path(__file__).parent
ARMED_AT = datetime(2026, 2, 1, 1, 59, 50, tzinfo=UTC)  # just before the examples' monthly and hourly runs
FROZEN_AT = ARMED_AT + timedelta(seconds=15)


def migrations():
    scripts = sorted(ROOT.glob("tide_core/postgres/migrations/*.sql"))
    return {script.name: hashlib.sha256(script.read_text().encode()).hexdigest() for script in scripts}


class Troubled(Host):
    hanging = False

    async def run(self, input, ctx):
        match input.get("body", {}).get("how"):
            case "fail":
                raise PermanentError("refused")
            case "raise":
                raise ConnectionError("away")
            case "hang":
                self.hanging = True
                await asyncio.Event().wait()
        return await super().run(input, ctx)

    async def select(self, query, ctx):
        if ctx.reflex_id.endswith("/deferred"):
            raise ConnectionError("away")
        return await super().select(query, ctx)


async def make_history(host, reflexes):
    """Returns the pass that is still waiting for an attempt."""
    tide, now = host.tide, FROZEN_AT

    async def fire(name, *hows):
        rows = [{"id": number, "how": how} for number, how in enumerate(hows)]
        await tide.fire(f"{NAMESPACE}/{name}", now=now, input=rows, by="freeze")

    async def signal(name, payload, depth=None, **fields):
        fact = {"kind": "signal", "name": name, "payload": payload, "at": now, **fields}
        await tide.ingest(fact, identity=NAMESPACE, depth=depth)

    async def pay(id):
        row = {"id": id, "email": "é@example.com", "amount_cents": 990}
        fact = {"kind": "write", "entity": "payments", "op": "insert", "row": row, "at": now, "dedupeKey": f"pay-{id}"}
        await tide.ingest(fact, identity=NAMESPACE)

    await tide.load([*reflexes, reflexes[-1].model_copy(update={"id": f"{NAMESPACE}/removed"})], at=ARMED_AT)
    await tide.load(reflexes, at=ARMED_AT)
    await pay(1)
    await signal("finished", "too deep", depth=100)
    await signal("finished", "tomorrow", notBefore=now + timedelta(hours=24))
    await fire("deferred", "work")
    await fire("deferred", "work")
    await fire("mixed", "work", "fail")
    await host.advance(now)
    await tide.retry_run((await tide.ledger.runs(reflex_id=f"{NAMESPACE}/mixed"))[0].id, now=now, once="a request")
    await fire("mixed", "work", "raise")
    await host.advance(now)
    await tide.cancel((await tide.ledger.runs(reflex_id=f"{NAMESPACE}/mixed"))[0].id, now=now)
    await fire("mixed", "work", "raise", "hang", "work")
    waiting = asyncio.create_task(host.advance(now))
    await eventually_async(lambda: host.hanging)
    await pay(2)
    return waiting


async def dump(release, dsn):
    store = await PostgresStore.open(dsn, installation="tide/tide")
    waiting = await make_history(Troubled(store), reflexes_in(release))
    command = [program("psql").with_name("pg_dump"), "--schema=tide", "--no-owner", "--inserts", dsn]
    text = subprocess.check_output(command, text=True)
    waiting.cancel()
    await store.close()
    # Without comments, psql's own commands, and a setting that older servers lack.
    return re.sub(r"(?m)^(--.*|\\.*|SET transaction_timeout.*|)\n", "", text)


def main():
    release = HERE / version("tide-operator")
    (release / "examples").mkdir(parents=True)
    for path in ROOT.glob("examples/*/*.yaml"):
        shutil.copy(path, release / "examples" / f"{path.parent.name}-{path.name}")
    shutil.copy(HERE / "states.yaml", release)
    (release / "migrations.json").write_text(json.dumps(migrations(), indent=2) + "\n")
    with tempfile.TemporaryDirectory() as directory, Postgres(Path(directory), {"timezone": "UTC"}) as postgres:
        (release / "ledger.sql").write_text(asyncio.run(dump(release, postgres.dsn)))


if __name__ == "__main__":
    main()
