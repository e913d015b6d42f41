"""`tide next` and `tide graph`."""

import json

from tests.review.samples import NOW, cron, daily, link, write
from tests.support.kube import manifest, reflex


def test_next_as_json_and_text(tide):
    skipping = reflex("b", trigger={"cron": {"schedule": "0 1 * * *", "skipDates": ["03-29"]}})
    write("a.yaml", daily("a", "02:30", "Europe/Vienna"), skipping, reflex("manual"))
    options = "next", "a.yaml", "--from", "2026-03-28T12:00:00Z", "--count", 2, "-n", "shop"
    assert json.loads(tide(*options, "-o", "json").out) == [
        {"reflex": "shop/b", "key": "2026-03-29T01:00:00Z", "at": "2026-03-29T01:00:00Z", "skipped": "skip date"},
        {"reflex": "shop/a", "key": "2026-03-29", "at": "2026-03-29T01:30:00Z"},
        {"reflex": "shop/a", "key": "2026-03-30", "at": "2026-03-30T00:30:00Z"},
        {"reflex": "shop/b", "key": "2026-03-30T01:00:00Z", "at": "2026-03-30T01:00:00Z"},
    ]
    assert "Sun 2026-03-29 03:30 CEST   2026-03-29T01:30:00Z" in tide(*options).out


def test_next_refuses_errors_and_misuse(tide):
    write("a.yaml", cron("a", "61 * * * *"))
    assert "a.yaml:9:7: error" in tide("next", "a.yaml", "--from", NOW).err
    assert [tide("next", "a.yaml", *more).code for more in (["--from", "soon"], ["--count", 0], [])] == [2, 2, 1]


def test_a_wrong_reflex_hides_no_other(tide):
    write("a.yaml", daily("a"), cron("b", "61 * * * *"))
    for command in ("next", "graph"):
        result = tide(command, "a.yaml", "-o", "json")
        assert (result.code, "default/a" in result.out, "default/b" in result.err) == (1, True, True)
    write("a.yaml", daily("a"), reflex("b", trigger={"fact": {"run": "elsewhere"}}))
    assert tide("next", "a.yaml").code == 0


def test_graph(tide):
    door = manifest("Intake", "door", {"webhook": {"verify": {"scheme": "none"}}})
    odd = 'x"] --> <b>`|'
    write("a.yaml", door, link("a", ["door", "back"], odd), link("end", odd, "back", when="fact.payload"))
    assert tide("graph", "a.yaml").out.splitlines() == [
        "Intake door: webhook",
        "  → a (signal door)",
        "a: on signal back or door",
        f"  → end (signal {odd})",
        f"end: on signal {odd}",
        "  → a (signal back)",
        "loop: a → end → a",
    ]
    assert '  n1 ==>|"signal x#34;#93; --#62; #60;b#62;#96;#124;"| n2' in tide("graph", "a.yaml", "-o", "mermaid").out
    assert '"default/a" -> "default/end" [label="signal x\\"] --> <b>`|"' in tide("graph", "a.yaml", "-o", "dot").out
    assert json.loads(tide("graph", "a.yaml", "-o", "json").out)["cycles"] == [["default/a", "default/end"]]
