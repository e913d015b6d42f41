"""An engine as the operator makes it, with the outside world replaced by a record of the calls to it."""

from dataclasses import replace

from tide_core import Tide
from tide_operator.resources.reflex import translate
from tide_operator.review.manifests import read
from tide_operator.wiring import wire

NAMESPACE = "default"
ROWS = [{"id": 2**53 + 1, "amount": "9.90", "paid_until": "2026-01-01T00:00:00Z", "email": "é@example.com"}]


def reflexes_in(release):
    reading = read([release / "examples", release / "states.yaml"])
    assert not reading.problems
    return [translate(manifest.body) for manifest in reading.manifests if manifest.kind == "Reflex"]


class Host:
    def __init__(self, store):
        self.keys = []
        built_in = wire()[0](NAMESPACE)
        effects = {name: replace(each, run=self.run) if name != "emit" else each for name, each in built_in.items()}
        self.tide = Tide(store=store, effects=effects, select=self.select, exclusive=True)

    async def run(self, input, ctx):
        self.keys.append(ctx.task_key)
        return {"status": 200, "body": ROWS}

    async def select(self, query, ctx):
        return query.get("items", ROWS)

    async def advance(self, now):
        while (await self.tide.advance(now=now)).moved:
            pass
