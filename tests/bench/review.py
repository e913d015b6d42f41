"""How long `tide lint` and `tide diff` take, as whole commands."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import ROOT
from tests.support.cli import TIDE

REFLEX = """\
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: reflex-{n}
  namespace: team-{team}
spec:
  intent: Charge the accounts of region {n}.
  trigger:
    {trigger}
  select:
    sql:
      connection: {{secretKeyRef: {{name: db, key: uri}}}}
      statement: select id, amount from accounts where region = {n} and due <= $1
      args: ["${{now}}"]
    unitKey: id
  effect:
    http:
      url: http://payments/accounts/${{row.id}}/charges
      body: {{amount: "${{row.amount + {n}}}"}}
    then:
      - emit: {{signal: done-{n}, payload: "${{row}}"}}
  policy: {{concurrency: {limit}}}
"""


def write_set(folder, size, edited):
    """A file for each Reflex. With `edited`, every second one has another time or limit."""
    folder.mkdir()
    for n in range(size):
        step = int(edited and n % 2 == 0)
        hour, minute = 4 + n // 60 % 12 + step, n % 60
        trigger = (
            f'clock: {{every: day, at: "{hour:02}:{minute:02}", timeZone: Europe/Vienna}}',
            f'cron: {{schedule: "{minute} {hour} * * MON-FRI", timeZone: America/New_York}}',
            f"fact: {{signal: done-{n - 1}}}",
        )[n % 3]
        (folder / f"{n}.yaml").write_text(REFLEX.format(n=n, team=n // 99, trigger=trigger, limit=20 + step))
    return folder


def timed(name, *arguments, repeats):
    def once():
        used, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([*TIDE, *map(str, arguments)], check=True, capture_output=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        return wall, after.ru_utime + after.ru_stime - used.ru_utime - used.ru_stime

    wall, cpu = sorted(once() for _ in range(repeats))[repeats // 2]
    return {"name": name, "value": round(wall, 2), "unit": "s", "cpu": round(cpu, 2)}


def measure(sizes=(1000, 10_000)) -> list[dict]:
    results = [timed("tide lint, one file", "lint", ROOT / "examples/billing/tide.yaml", repeats=5)]
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            old, new = (write_set(Path(scratch, name), size, name == "new") for name in ("old", "new"))
            results += (
                timed(f"tide lint, {size:,} reflexes", "lint", new, repeats=1),
                timed(f"tide diff, {size:,} reflexes, half edited", "diff", old, new, "-o", "markdown", repeats=1),
            )
    return results
