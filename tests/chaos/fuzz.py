"""Feeds one of Tide's parsers mutated input: `python -m tests.chaos.fuzz PARSER [COUNT [SEED]]`.

Each input must end in a value or in the parser's own refusal, within the caps. The caps are the kernel's, so they
hold inside C code too. The input in hand is in the file `input`, for when the process is ended.
"""

import json
import random
import resource
import signal
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from multidict import CIMultiDict

from tests.support import ROOT
from tests.support.senders import SCHEMES as SCHEME_NAMES
from tests.support.senders import SECRET, signed
from tide_core import TideError
from tide_core.model.base import format_duration, parse_duration
from tide_core.schedule import occurrences_between
from tide_core.templates import CelTransform, TemplateError
from tide_operator.intakes.delivery import Refused, payloads_of
from tide_operator.intakes.schemes import SCHEMES
from tide_operator.resources.intake import Verify
from tide_operator.review.catalog import catalog
from tide_operator.review.lint import lint
from tide_operator.review.manifests import Reading

MEMORY = 1 << 30
CPU_SECONDS = 10  # for one input
LONGEST = 1 << 20
NOW = datetime(2026, 3, 28, tzinfo=UTC)
TOKENS = [
    *"${ } $${ ( ) [ ] { , : ' \" \\ . - * ? / # L @ = + &a *a <<: !!set --- | > % null 0 -1 1e999 é ٣ 😀".split(),  # noqa: SIM905
    *(" ", "\n", "\r\n", "\t", "\0", "\ufeff", "\udcff", "9" * 5000),
]


class Invalid(Exception):
    """`tide lint` found an error."""


def template(text):
    data = {"row": {"id": 2**53 + 1, "name": "a" * 100}, "rows": [{"id": n} for n in range(100)]}
    json.dumps(CelTransform().compile(text, data)(data), allow_nan=False)


def duration(text):
    assert parse_duration(format_duration(value := parse_duration(text))) == value


def cron(text):
    trigger = {"cron": {"schedule": text, "timeZone": "Europe/Vienna"}}
    instants = [each.at for each in occurrences_between(trigger, NOW, NOW + timedelta(days=3000), limit=3)]
    assert instants == sorted(set(instants))


def signature(text):
    """The first line names the scheme, and the others are headers."""
    name, *lines = text.split("\n")
    verify = Verify(scheme=name if name in SCHEME_NAMES else "stripe", secret_key_ref={"name": "a", "key": "b"})
    SCHEMES[verify.scheme](verify, [SECRET]).check(CIMultiDict(line.partition(": ")[::2] for line in lines), b"{}")


def body(text):
    """The first line is the Content-Type."""
    media_type, _, content = text.partition("\n")
    payloads_of({"content-type": media_type}, content.encode(errors="surrogateescape"), wrapped=True)


def manifest(text):
    reading = Reading()
    reading.add("fuzz.yaml", text.encode(errors="surrogateescape"), "default")
    if errors := [finding for finding in lint(catalog(reading), NOW) if finding.severity == "error"]:
        raise Invalid(errors[0].message)


TEMPLATES = [
    "Hello ${row.name}, $${not} ${row.id + 1}",
    "${rows.map(r, r.id).filter(n, n % 2 == 0)}",
    "${rows.map(a, rows.map(b, row.name + row.name))}",
    "${row.name.replace('a', row.name).split('').join('--')}",
    "${{'a': [1.5, null, has(row.x) ? row.x : '}']}}",
    "${row.name.matches('(a+)+$') && timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp(0)}",
    "${'%.2f %s'.format([1.5, row.name])}",
]
EVENT = '{"specversion": "1.0", "id": "1", "source": "/a", "type": "b", "data": {"n": [1.5]}}'
BODIES = [
    f"application/json\n{EVENT}",
    f"application/cloudevents-batch+json\n[{EVENT}]",
    "application/x-www-form-urlencoded\na=1&a=%C3%A9&payload=%7B%7D",
]
SIGNATURES = ["\n".join([name, *map(": ".join, signed(name, b"{}").items())]) for name in SCHEME_NAMES]
MANIFESTS = [
    part for path in sorted(ROOT.glob("tests/compat/*/examples/*")) for part in path.read_text().split("---\n")
]

# The parser, its refusal, and good inputs to start from.
PARSERS = {
    "templates": (template, TemplateError, TEMPLATES),
    "durations": (duration, ValueError, ["90s", "1h30m", "3d", "250ms", "1.5h", "36525d"]),
    "cron": (cron, TideError, ["*/5 1-3,7 * * MON-FRI", "30 2 L 2 ?", "0 0 29 2 *", "0 9 * * 5#5", "@every 5m"]),
    "signatures": (signature, Refused, SIGNATURES),
    "bodies": (body, Refused, BODIES),
    "manifests": (manifest, Invalid, MANIFESTS),
}


def mutated(dice, seeds):
    text = dice.choice(seeds)
    for _ in range(dice.choice((1, 1, 2, 4))):
        start = dice.randint(0, len(text))
        end = start + dice.choice((0, 1, 1, 2, 5, 20))
        piece, other = text[start:end], dice.choice(seeds)
        times = dice.choice((2, 3, 10, 70, 1000, 100_000))
        opening, closing = dice.choice((("(", ")"), ("[", "]"), ("{a: ", "}"), ("${", "}"), ("rows.map(a, ", ")")))
        new = dice.choice(
            (
                "",
                dice.choice(TOKENS),
                dice.choice(TOKENS),
                str(dice.randrange(70)),
                other[(at := dice.randrange(len(other))) : at + dice.randrange(30)],
                piece * times,
                opening * times + piece + closing * times,
            )
        )
        text = text[:start] + new[:LONGEST] + text[end:]
    return text


def main(name, count=3000, seed=1):
    parse, refusal, seeds = PARSERS[name]
    dice, outcomes = random.Random(int(seed)), Counter()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for _ in range(int(count)):
        text = mutated(dice, seeds)
        Path("input").write_text(text, errors="surrogateescape")
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # with no handler, its signal ends the process
        try:
            parse(text)
        except refusal as error:
            assert 0 < len(str(error).encode()) < 10_000, "a refusal is a short text"
            outcomes["refused"] += 1
        else:
            outcomes["accepted"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
