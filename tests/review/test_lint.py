import json
import random
from datetime import timedelta

import jsonschema
import pytest

from tests.review.samples import NOW, daily, link, typed, write
from tests.support import ROOT
from tests.support.kube import manifest, reflex
from tide_core import Effect, MemoryStore, Tide
from tide_core.model.base import parse_instant
from tide_operator.review.manifests import read
from tide_operator.review.writer import dump

JOB = "effect: {job: {spec: {template: {spec: {containers: [{name: a, image: a, args: ['%s']}]}}}}}"
LOG = 'effect: {log: {message: "%s"}}'
ON_FAILURE = "trigger: {fact: {signal: tide.failed}}\n"
EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.is_dir())


def findings(tide, *documents, options=()):
    return json.loads(tide("lint", write("a.yaml", *documents), "--at", NOW, "-o", "json", *options).out)


@pytest.mark.parametrize(
    ("spec", "place", "message"),
    [
        ("on: {manual: {}}", (6, 3), "write `trigger`"),
        ("policy:\n  retries: 1", (7, 5), "spec.policy.retries: unknown key; did you mean 'retry'?"),
        ("trigger:\n  cron: {schedule: 0 0 31 2 *}", (7, 12), "manual"),
        ("trigger:\n  cron: {schedule: '@daily', time_zone: UTC}", (7, 32), "did you mean 'timeZone'"),
        ("effect:\n  log:\n    message: ${rows}", (8, 7), "spec.effect.log.message: ${rows}: there is no variable"),
        ("effect:\n  http:\n    url: http://a/${nope}", (8, 7), "spec.effect.http.url"),
        ("trigger:\n  fact: {run: b}", (7, 12), "there is no reflex 'b'"),
        ("trigger: {fact: {signal: s}}\neffect: {emit: {signal: s}}", (6, 3), "the loop a → a"),
    ],
)
def test_errors(tide, spec, place, message):
    [found] = findings(tide, typed(spec))
    assert (found["severity"], (found["line"], found["column"])) == ("error", place)
    assert message in found["message"]


@pytest.mark.parametrize(
    ("spec", "rule", "message"),
    [
        ("params: {country: NO}", "unquoted", 'unquoted NO is read as false; if it is text, write "NO"'),
        ("params: {zip: 01234}", "unquoted", "is read as 668"),
        ("params: {commit: 12e3}", "unquoted", "is read as 12000"),
        ("params: {y: 1}", "unquoted", "y is read as true"),
        ("params: {a: 1, a: 2}", "repeated-key", "only this one counts"),
        ("trigger: {cron: {schedule: '0 18 1-7,15-21 * TUE'}}", "both-day-fields", "joined with OR"),
        ("trigger: {cron: {schedule: '0 18 */2 * TUE'}}", "both-day-fields", "joined with OR"),
        (
            "trigger: {clock: {every: day, at: 02:30, timeZone: Europe/Vienna}}",
            "offset-change",
            "02:30 does not exist on 2026-03-29 (it runs at 03:30), and 02:30 comes twice on 2026-10-25",
        ),
        (
            "trigger: {cron: {schedule: 45 1 * * *, timeZone: Australia/Lord_Howe}}",
            "offset-change",
            "twice on 2026-04-05",
        ),
        ("trigger: {clock: {at: 2026-03-20T11:00, timeZone: UTC}}", "past", "will not fire"),
        ("trigger: {fact: {signal: paid}}", "never-produced", "nothing in this set produces the signal 'paid'"),
        ("trigger: {fact: {entity: orders}}", "never-produced", "nothing in this set writes to 'orders'"),
        ("trigger: {fact: {signal: tide.failure}}", "never-produced", "tide.failed"),
        ("trigger: {fact: {signal: s}}\nwhen: fact.payload\neffect: {emit: {signal: s}}", "cycle", "a → a"),
        ("trigger: {fact: {signal: tide.stale}}\neffect: {handler: {name: h}}", "blind", "`writes` and `emits`"),
        ("trigger: {cron: {schedule: 0 9 * * MON-FRI}}\npolicy: {staleAfter: 25h}", "stale-after", "3d apart"),
        ("policy: {concurrencyKey: a}", "no-effect", "without `concurrency`"),
        (JOB % "${fact.payload.id}", "not-a-template", "job.env"),
        (LOG % "Hi {{ fact.payload.name }}", "not-a-template", "write ${fact.payload.name}"),
        (LOG % "Hi $fact.payload.name", "not-a-template", "spec.effect.log.message: '$fact.payload.name' is sent as"),
        ("params: {region: eu}\n" + LOG % "${params.regoin}", "no-such-key", "did you mean 'region'?"),
        ("params: {a: {b: 1}}\n" + LOG % "${params.a['c'] + 1}", "no-such-key", "`params.a` has no key 'c'"),
        ("select: {items: '${params.rows}', mode: batch}", "no-such-key", "it has no keys"),
        ("trigger: {interval: {every: 1h}}\n" + LOG % "${occurrence.when}", "no-such-key", "it has key, at,"),
        (ON_FAILURE + "when: fact.paylod.a == 1 // a remark", "no-such-key", "spec.when: `fact` has no key 'paylod'"),
        (ON_FAILURE + LOG % "${fact.row.id}", "no-such-key", "`fact` has no key 'row'"),
        (
            "effect: {log: {message: a}, then: [{emit: {signal: s, dedupeKey: '${task.id}'}}]}",
            "no-such-key",
            "spec.effect.then[0].emit.dedupeKey: `task` has no key 'id'",
        ),
    ],
)
def test_warnings(tide, spec, rule, message):
    [found] = findings(tide, typed(spec))
    assert (found["severity"], found["rule"]) == ("warning", rule)
    assert message in found["message"]
    assert (tide("lint", "a.yaml", "--at", NOW).code, tide("lint", "a.yaml", "--at", NOW, "--strict").code) == (0, 1)


@pytest.mark.parametrize(
    "spec",
    [
        "trigger: {clock: {every: month, day: 01, at: 12:30, timeZone: Europe/Vienna}}\nsuspend: no",
        "trigger: {clock: {every: week, day: mon, at: 02:30, timeZone: Europe/Vienna}}",
        "trigger: {cron: {schedule: 30 * * * *, timeZone: Europe/Vienna}}",
        "trigger: {cron: {schedule: '0 18 ? * TUE'}}",
        "params: {country: 'NO', flag: True, rate: 1.50, small: 1e-3}",
        JOB % "${HOME}",
        ON_FAILURE + "when: fact.payload.a == '%s'" % ("a" * (4096 - len("fact.payload.a == ''"))),
        JOB % "{{ task.name }} $row.txt",
        LOG % "${params.?a.orValue(1)} ${has(params.b) ? params.b : 0} ${'c' in params ? params.c : 0}",
        LOG % "${[{'a': 1}].map(params, params.a)} ${'params.b'} $${params.c} {{ name }} ${fact.payload.any.key}",
    ],
)
def test_no_false_alarm(tide, spec):
    assert findings(tide, typed(spec)) == []


async def test_lint_knows_every_key_that_the_engine_gives(tide):
    seen = {}

    async def keep(input, ctx):
        seen.update(input)

    def keeping(id, trigger, **input):
        return {"id": id, "intent": "Keep.", "trigger": trigger, "effect": {"name": "keep", "input": input}}

    engine, now = Tide(store=MemoryStore(), effects={"keep": Effect(keep)}), parse_instant(NOW)
    first = keeping("a", {"interval": {"every": "1h"}}, occurrence="${occurrence}", task="${task}")
    await engine.load([first, keeping("b", {"fact": {"run": "a"}}, fact="${fact}")], at=now)
    while "fact" not in seen:
        now += timedelta(hours=1)
        await engine.advance(now=now)

    def reading(**variables):
        paths = [f"${{{name.replace('_', '.')}.{key}}}" for name, keys in variables.items() for key in keys]
        return {"log": {"message": " ".join(paths)}}

    fact = seen["fact"]
    listening = reading(fact=fact, fact_stats=fact["stats"], fact_occurrence=fact["occurrence"])
    a = daily("a", effect=reading(occurrence=seen["occurrence"], task=seen["task"]))
    found = findings(tide, a, reflex("b", trigger={"fact": {"run": "a"}}, effect=listening))
    assert [each["message"] for each in found] == []


def test_signals_come_from_intakes_and_neighbours_of_the_same_namespace(tide):
    intake = manifest("Intake", "stripe", {"webhook": {"verify": {"scheme": "none"}}})
    stranger = link("stranger", "stripe")
    stranger["metadata"]["namespace"] = "other"
    found = findings(tide, intake, link("a", "stripe", "charged"), link("b", "charged"), link("c", "chargd"), stranger)
    assert [each["object"] for each in found] == ["Reflex default/c", "Reflex other/stranger"]
    assert "did you mean 'charged'" in found[0]["message"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"apiVersion": "tide.dev/v1"}, "must be tide.dev/v1alpha1"),
        ({"kind": "Reflx"}, "did you mean 'Reflex'"),
        ({"metadata": {"name": "a", "namspace": "b"}}, "did you mean 'namespace'"),
        ({"metadata": {"name": "a", "labels": {"version": 2}}}, "put it in quotes"),
        ({"metadata": {}}, "metadata.name: is required"),
        ({"kind": "Intake", "spec": {"webhook": {}}}, "spec.webhook.verify: is required"),
    ],
)
def test_faults_outside_the_spec(tide, change, message):
    [found] = findings(tide, reflex("a") | change)
    assert message in found["message"]


def test_a_wrong_source_raises_no_warning_at_its_listeners(tide):
    found = findings(tide, daily("a", effect={"emit": {"signal": "s"}}, polcy={}), link("b", "s"), link("c", "t"))
    assert [each["object"] for each in found] == ["Reflex default/a", "Reflex default/c"]


def test_a_duplicate_names_the_other_place(tide):
    write("d/one.yaml", reflex("a"))
    write("d/two.yaml", reflex("a"))
    assert tide("lint", "d").out.startswith(
        "d/two.yaml:4:3: error: Reflex default/a: metadata.name: it is also defined at d/one.yaml:1"
    )


def test_handlers_are_checked_once_a_module_is_named(tide):
    write("review_handlers.py", "from tide_core import Effect\nsend = Effect(run=print, writes=[])\n")
    documents = [reflex(name, effect={"handler": {"name": name}}) for name in ("send", "sned")]
    assert findings(tide, *documents) == []
    [found] = findings(tide, *documents, options=["--handlers", "review_handlers"])
    assert (found["object"], found["rule"]) == ("Reflex default/sned", "unknown-effect")


def test_forms_for_ci(tide):
    write("a,b.yaml", typed('"x\\n::error::100%": 1'))
    [line] = tide("lint", "a,b.yaml", "-o", "github").out.splitlines()
    assert line.startswith(
        "::error file=a%2Cb.yaml,line=6,col=3,title=tide invalid::Reflex default/a: spec.x\\n::error::100%25"
    )
    [result] = json.loads(tide("lint", "a,b.yaml", "-o", "sarif").out)["runs"][0]["results"]
    where = {"artifactLocation": {"uri": "a%2Cb.yaml"}, "region": {"startLine": 6, "startColumn": 3}}
    assert (result["level"], result["locations"]) == ("error", [{"physicalLocation": where}])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_clean_fits_the_schema_and_passes_its_scenarios(tide, example):
    assert {found["rule"] for found in json.loads(tide("lint", example, "-o", "json").out)} <= {"cycle", "blind"}
    schema = json.loads(tide("schema").out)
    for each in read([example]).manifests:
        jsonschema.validate(each.body, schema)
    result = tide("test", example)
    assert result.code == 0, result.out + result.err


def test_the_schema_finds_a_misspelt_key_and_lets_other_kinds_pass(tide):
    validator = jsonschema.Draft7Validator(json.loads(tide("schema").out))
    assert not validator.is_valid(daily("a", polcy={}))
    assert validator.is_valid({"apiVersion": "v1", "kind": "Secret", "data": {}})


def mutated(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[key] = mutated(value[key], rng)
        return copy
    return rng.choice([None, True, 0, -1, 1.5, "", "x", "${", "${x}", "a/b", [], [None], [{}], {}, {"a": None}])


@pytest.mark.parametrize("seed", range(10))
def test_no_mistake_gives_a_traceback(tide, seed):
    rng = random.Random(seed)
    objects = [each.body for each in read(EXAMPLES).manifests]
    write("old.yaml", *objects)
    for _ in range(4):
        write("new.yaml", dump(mutated(each, rng) for each in objects))
        assert tide("lint", "new.yaml").code == 1
        assert tide("diff", "old.yaml", "new.yaml", "-o", "markdown").code in (0, 1)
        assert tide("diff", "new.yaml", "old.yaml").code == 0
