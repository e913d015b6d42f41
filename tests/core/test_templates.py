import copy
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tide_core.templates import CelTransform, Source, TemplateError, budget, literal, split
from tide_core.templates import cel as cel_module

DATA = {
    "now": "2026-03-07T09:00:00Z",
    "params": {"m": {"z": 1, "a": 2, "k": 3}, "list": [3, 1, 2], "text": "héllo", "a-b": 1, "huge": 2**70},
    "row": {"id": 9007199254740993, "amount": 150.5, "none": None, "ok": True, "code": "${params.text}", "nul": "a\0b"},
    "rows": [{"id": 1, "tags": {"y": 1, "x": 2}}, {"id": 2, "tags": {}}],
}
fuzz = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def render(template, data=DATA):
    return CelTransform().compile(template, data)(data)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("${row.id}", 9007199254740993),
        ("${ row.id + 0 }", 9007199254740993),
        ("#${row.id}/${row.ok}/${row.none}/${params.list}", "#9007199254740993/true/null/[3,1,2]"),
        ("${row.none}", None),
        ("$${row.id} $$ $ {x} $$${x}", "${row.id} $$ $ {x} $${x}"),
        ("${'$'}${row.amount}", "$150.5"),
        ("${row.code}", "${params.text}"),
        ("${{'a': {'b': '}'}}}", {"a": {"b": "}"}}),
        ("${'${' + r'\\d' + '''it's'''}", "${\\dit's"),
        ("${params['a-b'] + params.`a-b` + rows[1].id}", 4),
        ("${params.huge}", 2**70),
        ("${[params.huge]}", [str(2**70)]),
        ("${size(params) > 1.5}", True),
        ("${row.ok ? 'a' : null}", "a"),
        ("${has(row.missing) || has(params.m.z)}", True),
        ("${row.?missing.?deeper.orValue(7)}", 7),
        ("${params.?m.?z.orValue(7) + params[?'a-b'].orValue(7)}", 2),
        ("${'z' in params.m && params.m.size() == 3 && params.m.a == 2}", True),
        ("${timestamp(now) + duration('36h')}", "2026-03-08T21:00:00Z"),
        ("${[duration('90s'), duration('1.5s'), duration('0s'), duration('-10s')]}", ["90s", "1.5s", "0s", "-10s"]),
        ("${b'ab'}", "YWI="),
        ("${{1: 2}}", {"1": 2}),
        ("${params.m.map(k, k)}", ["a", "k", "z"]),
        ("${1 in [1] ? params.m.filter(k, k != 'k').map(k, params.m[k]) : []}", [2, 1]),
        ("${rows.map(row, row.tags.map(t, t + string(row.id)))}", [["x1", "y1"], []]),
        ("${params.list.map(n, n > 1, n * 2) // doubled\n}", [6, 4]),
        ("${params.list.sort().map(n, string(n)).join('-').replace('-', '+', 1)}", "1+2-3"),
        ("${params.text.substring(0, 5)}", "héllo"),
        ("${.params.m.a + 1}", 3),
        (
            "${[1, true, 1.0, 'a', [1], [1], {'a': null}, {'a': null}, 'a'].distinct()}",
            [1, True, "a", [1], {"a": None}],
        ),
        ("${[timestamp(now), timestamp(now)].distinct().map(t, t.getHours())}", [9]),
        ("${!now.contains('x') && matches(now, '^2') && -now.indexOf('-') + now.lastIndexOf('-') == 3}", True),
        ("${params.list.sortBy(n, -n)}", [3, 2, 1]),
        ("${row.?id.optFlatMap(n, params.?m.a).optMap(n, n + 1).orValue(0)}", 3),
        ({"${key}": ["${row.ok}", 1.5, {"c": None}]}, {"${key}": [True, 1.5, {"c": None}]}),
    ],
)
def test_renders(template, value):
    assert json.dumps(render(template)) == json.dumps(value)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ({"a": [0, "${row.}"]}, r"^a\[1\]: \$\{row.\}: Syntax error"),
        ("${row.id", "no closing }"),
        ("${}", "1 to 4096 characters"),
        ("${parms.x}", "did you mean params"),
        ("${HOME}", r"write \$\$\{HOME\}"),
        ("${row.id.frob()}", "no function frob"),
        ("${row.id = 1 and not row.ok}", "Syntax error: write == for =, write && for and, write ! for not$"),
        ("${row.or == 'a = b' +}", "Syntax error: mismatched"),
        ("${row.in}", "Syntax error"),
        ("${150.5 * 2}", r"double\(\)"),
        ("${now + duration('1h')}", r"timestamp\(\)"),
        ("${" + "1 + " * 2000 + "1}", "within 4096 characters"),
        ("${" + "(" * 50 + "1" + ")" * 50 + "}", "deeper than 32"),
        ("${rows" + ".map(a, a)" * 9 + "}", "at most 8 loops"),
        ("${now" + ".replace('a', 'b')" * 9 + "}", "8 replace calls"),
        ("${lists.range(5)}", "not offered"),
        ("${_weigh([1])}", "no function _weigh"),
        (["${1 + 1}"] * 1001, "may have 1,000 expressions"),
    ],
)
def test_refused_when_compiled(template, message):
    with pytest.raises(TemplateError, match=message):
        CelTransform().compile(template, DATA)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ({"to": "${row.email}"}, r'^to: \$\{row.email\}: there is no key "email"'),
        ("${row.none.x}", "not a map"),
        ("${params.text[0]}", "not a list or a map"),
        ("${params.list[3]}", "index=3 size=3"),
        ("${row.amount * 2}", r"double\(\)"),
        ("${row.amount / 0.0}", "JSON cannot hold"),
        ("${row.nul + ''}", "NUL"),
        ("${row.?id}", "orValue"),
        ("${[row.?id]}", "orValue"),
        ("${type(row.id)}", "JSON cannot hold"),
        ("${params.list.join(',')}", "list of strings"),
        ("${params.text.substring(2, 9)}", "out of range"),
        ("${[now]" + (".map(a, " + "+".join("a" * 12) + ")") * 7 + "}", "more than 16 MiB"),
        ("${now" + ".replace('', now)" * 8 + "}", "more than 16 MiB"),
    ],
)
def test_fails_when_rendered(template, message):
    compiled = CelTransform().compile(template, DATA)
    with pytest.raises(TemplateError, match=message):
        compiled(DATA)


@pytest.mark.parametrize(
    "template",
    [
        "${rows.exists(n, size(params + params) == 0)}",
        "${rows.exists(n, 'a' + (params) == '')}",
        "${rows.filter(n, params.upperAscii().startsWith('b'))}",
        "${rows.all(n, size(bytes(params)) > 0)}",
        "${rows.map(n, params)}",
        ["${params}"] * 1000,
        "${params}" * 1000,
        "${size(" + "+".join(["(" + "+".join(["params"] * 15) + ")"] * 12) + ")}",
        "${[" + "params," * 500 + "]}",
        "${[" + "?optional.of(params)," * 190 + "]}",
        "${[1].map(p, params).map(p, [" + "p," * 800 + "].size())}",
        "${{" + "".join(f"{n}:params," for n in range(300)) + "}}",
    ],
    ids=range(12),
)
def test_a_large_value_cannot_be_copied_without_end(template):
    with pytest.raises(TemplateError, match="more than 16 MiB"):
        render(template, {"rows": list(range(9000)), "params": "a" * 100_000})


@pytest.mark.parametrize(
    "template",
    [
        "${rows.filter(n, -1 in params)}",
        "${rows.exists(n, -1 in params)}",
        "${rows.all(n, !(-1 in params) && n.missing) || true}",
        "${rows.map(n, -1 in params, n)}",
        "${rows.map(n, -1 in params || n.missing)}",
        ["${-1 in params}"] * 1000,
        "${" + " || ".join(["row.a.contains(row.b)"] * 150) + "}",
    ],
    ids=range(7),
)
def test_a_rendering_cannot_compute_without_end(template, monkeypatch):
    monkeypatch.setattr(budget, "MAX_SECONDS", 0.05)
    row = {"a": "a" * 200_000, "b": "a" * 100_000 + "b"}
    with pytest.raises(TemplateError, match="computes for more than"):
        render(template, {"rows": list(range(9000)), "params": list(range(100_000)), "row": row})
    assert render("${params.list.filter(n, n > 1)}") == [3, 2]


def test_the_bounds_leave_room_for_real_work():
    rows = [{"id": n, "name": f"customer {n}"} for n in range(3000)]
    line = "'<tr><td>' + string(r.id) + '</td><td>' + r.name + '</td><td>' + r.name.upperAscii() + '</td></tr>'"
    assert render("${rows.map(r, " + line + ").join()}", {"rows": rows}).count("<tr>") == 3000
    assert render("${size(params.distinct())}", {"params": list(range(200_000)) * 2}) == 200_000
    mixed = [1, True, 1.0, "a", [1], [1], {"a": None}, {"a": None}, "a"]
    assert json.dumps(render("${params.distinct()}", {"params": mixed * 500})) == '[1, true, "a", [1], {"a": null}]'
    assert render("${" + " + ".join(["string(row.id)", "'-'"] * 12) + "}") == "9007199254740993-" * 12
    entries = "".join(f"'k{n}': row.ok ? rows[0].id : -row.amount, " for n in range(20))
    assert render("${{" + entries + "?'no': row.?no, ?'z': params.?m.z, 'w': has(row.id)}}") == {
        **{f"k{n}": 1 for n in range(20)},
        "z": 1,
        "w": True,
    }


def test_each_rendering_has_its_own_budget():
    template = CelTransform().compile(["${params}"] * 40, ["params"])
    assert all(len(template({"params": "a" * 2**20})) == 40 for _ in range(3))


def test_a_loop_past_its_budget_fails():
    with pytest.raises(TemplateError, match="10,000 steps"):
        render("${rows.all(n, n >= 0)}", {"rows": list(range(10_001))})


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("row.ok", True),
        (" ${row.id > 1}\n", True),
        ("row.code == '${params.text}'", True),
        ("params.list", True),
        *((text, False) for text in ("row.none", "0", "0.0", "''", "[]", "{}", "${false}", "rows[1].tags")),
    ],
)
def test_conditions(text, matches):
    assert CelTransform().condition(text, DATA)(DATA) is matches


def test_an_error_in_a_condition_is_not_a_match():
    with pytest.raises(TemplateError, match="no key"):
        CelTransform().condition("row.missing > 1", DATA)(DATA)
    with pytest.raises(TemplateError, match="not one expression"):
        CelTransform().condition("${row.ok} && ${row.ok}", DATA)


def test_results_are_copies():
    data = copy.deepcopy(DATA)
    template = CelTransform().compile({"constant": [[1]], "m": "${params.m}", "rows": "${rows}"}, data)
    first = template(data)
    expected = copy.deepcopy(first)
    first["constant"][0].clear()
    first["m"].clear()
    first["rows"][0]["tags"].clear()
    assert template(data) == expected


def test_uses_names_only_what_is_read():
    template = CelTransform().compile(["${rows.map(row, row.params)}", "now", "${'now'}"], DATA)
    assert template.uses == {"rows"}
    assert CelTransform().compile("${rows.map(row, row.id) + [row.id]}", DATA).uses == {"rows", "row"}


def test_cel_sees_only_what_is_touched():
    poison = {"deep": "\0"}
    assert render("${row.n + 1}", {"row": {"n": 1, "other": poison}, "fact": poison}) == 2


def test_a_plain_path_needs_no_cel():
    before = cel_module.compile_cel.cache_info()
    assert render("${rows[0].tags['x']}") == 2
    assert cel_module.compile_cel.cache_info() == before


def test_maps_come_out_the_same_in_another_process():
    template = "${[params, params.map(k, k)]}"
    data = {"params": dict.fromkeys("qwertyuiopasdf", 1)}
    code = f"from tide_core.templates import *; print(CelTransform().compile({template!r}, ['params'])({data!r}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(render(template, data))


def test_split():
    assert split("${a}/$${b}${ {'c': '}'} }") == [Source("a"), "/${b}", Source("{'c': '}'}")]


@fuzz
@given(st.text("${}a'"))
def test_a_literal_passes_unchanged(text):
    value = {text: [text, 1]}
    assert render(literal(value)) == value


PIECES = [*DATA, *"${ } } . .? ( ) [ ] { , ? : + ' \" \\ ` // \n 0 1.5 \0 \ud800 é in m list id x b r".split(" ")]  # noqa: SIM905


@fuzz
@given(st.lists(st.sampled_from([*PIECES, ".map(x,", ".filter(x,", "has(", ".join(", " "]), max_size=10))
def test_any_text_gives_json_or_a_template_error(pieces):
    try:
        value = render("${" + "".join(pieces) + "}")
    except TemplateError as error:
        assert error.reason.encode()
    else:
        assert json.loads(json.dumps(value, allow_nan=False)) == value


FORMS = [
    "[{}, {}]",
    "{}.map(x, {})",
    "{}.filter(x, {} != 1)",
    "({} == {})",
    "{{'a': {}}}.a",
    "({} in {})",
    "dyn({})[0]",
    "size({})",
    "({} + {})",
    "{}.map(x, -1 * x + {} + x)",
    "rows.all(x, string({}) + params.m.map(k, k).sort().join() != '')",
    "{}.exists(row, {} == row)",
    "(has(params.m.z) ? {} : {})",
]
expressions = st.recursive(
    st.sampled_from(
        ["params.list", "rows", "rows[0].id", "params['list']", "params.m.a", "row.id", "row.?q.orValue(1)"]
    ),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=4,
)


@fuzz
@given(expressions, st.booleans())
def test_rewriting_and_pruning_change_no_result(source, weighed):
    source = f"[{source}{', 0' * 17}]" if weighed else source
    data = {**DATA, "params": {"list": [3, 1], "m": {"z": 1, "a": 2}}, "row": {"id": 4, "more": 5}}
    data["rows"] = [{"id": 1}, {"id": 2}]  # one key each, since plain CEL loops over a map in any order
    expected = cel_module._environment(frozenset(data)).compile(source, disable_check=True).eval(data=data)
    try:
        template = CelTransform().compile("${" + source + "}", data)
    except TemplateError:
        return  # the checker saw a mistake in types
    if expected.type().name() == "ERROR":
        with pytest.raises(TemplateError):
            template(data)
    else:
        assert template({name: data[name] for name in template.uses}) == expected.plain_value()
