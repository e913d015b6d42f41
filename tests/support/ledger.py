"""What an operator's ledger and metrics hold."""

import asyncio

from prometheus_client.parser import text_string_to_metric_families

from tide_core import Tide
from tide_core.postgres import PostgresStore


def runs_of(dsn, namespace, name):
    """A Reflex's runs, oldest first."""

    async def read():
        store = await PostgresStore.open(dsn, migrate=False)
        try:
            return await Tide(store=store, effects={}).ledger.runs(reflex_id=f"{namespace}/{name}", limit=1000)
        finally:
            await store.close()

    return asyncio.run(read())[::-1]


def metric(operator, name, **labels):
    """The value of the one sample with these labels, or None."""
    families = text_string_to_metric_families(operator.metrics() or "")
    found = [s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()]
    assert len(found) <= 1
    return found[0] if found else None
