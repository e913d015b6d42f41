import json
import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.kube import reflex
from tests.support.requests import NO_ROW, fan_out, viewer
from tests.support.service import Service

MARKUP = """<img src=x onerror="alert(1)"><script>alert(2)</script></pre><b id=planted>'&amp;"""


@pytest.fixture
def service():
    with Service() as service:
        yield service


def fire(kube, name, *arguments):
    return json.loads(kube.tide("fire", name, "--wait", "-o", "json", *arguments).stdout)


def after(name, watched):
    return reflex(name, trigger={"fact": {"run": watched, "result": "Succeeded"}})


def test_the_first_screen_says_what_failed_and_its_command_mends_it(kube, page, service):
    service.answer = lambda call: (402, {"error": "account on hold"}) if call.path == "/b" else (200, {})
    effect = {"http": {"url": service.url + "/${row.id}"}}
    kube.apply(
        fan_out("charge", [{"id": unit} for unit in "abc"], effect), after("close", "charge"), after("export", "close")
    )
    page.goto("")
    expect(page.locator("h1")).to_contain_text("No failure")

    fire(kube, "charge")
    card = page.locator(".card")
    expect(card.locator("header")).to_contain_text("1 of 3 tasks failed")
    expect(card.locator(".why")).to_contain_text("account on hold")
    expect(card.locator(".holds a")).to_have_text(["close", "export"])
    expect(card.locator("code")).to_be_in_viewport()
    expect(page).to_have_title(f"(1) Tide · {kube.namespace}")

    card.get_by_role("button", name="Copy").click()
    expect(card.get_by_role("button")).to_have_text("Copied")
    service.answer = lambda call: (200, {})
    assert kube.tide(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:-3]).returncode == 0
    expect(card).to_have_count(0)
    expect(page.locator(".last .badge")).to_have_text(["Succeeded"] * 3)


def test_a_run_has_a_link_of_its_own_and_shows_markup_as_text(kube, page, service):
    service.answer = lambda call: (400, MARKUP.encode())
    send = {"emit": {"signal": "sent", "payload": "${fact.payload}"}}
    kube.apply(
        reflex("send", effect=send),
        fan_out(
            "take",
            [{"id": MARKUP}],
            {"http": {"url": service.url}},
            trigger={"fact": {"signal": "sent"}},
            intent=MARKUP,
        ),
    )
    kube.wait_ready("take")
    fire(kube, "send", "--input", json.dumps({"html": "<i id=planted>", "id": 9007199254740993}))
    page.goto("")
    expect(page.locator(".card .why")).to_contain_text(MARKUP)
    page.get_by_text("Open the run").click()
    pasted = page.url

    page.goto("about:blank")
    page.goto(pasted)
    steps = ["send fired by admin", "Run of send", "Signal sent", "Run of take"]
    expect(page.locator(".chain li")).to_contain_text(steps)
    expect(page.locator(".chain pre").last).to_contain_text("<i id=planted>")
    expect(page.locator(".chain pre").last).to_contain_text("9007199254740993")
    expect(page.locator(".toggle")).to_have_text(MARKUP)
    expect(page.locator(".detail pre").first).to_contain_text(MARKUP)
    expect(page.locator("#planted, main img, main script")).to_have_count(0)

    page.locator("h1 a").click()
    expect(page.locator(".title p")).to_contain_text(MARKUP)
    expect(page.locator("pre.panel")).to_contain_text("<script>")
    expect(page.locator("#planted, main img, main script")).to_have_count(0)

    page.goto(f"#/run/{kube.namespace}/{NO_ROW}")
    expect(page.get_by_role("alert")).to_contain_text("there is no run")


def test_the_timeline_has_past_skipped_and_coming_runs(kube, page, service):
    service.answer = lambda call: (503, {})
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    daily = {"every": "day", "at": f"{tomorrow:%H:%M}", "timeZone": "UTC", "skipDates": [f"{tomorrow:%Y-%m-%d}"]}
    kube.apply(
        reflex("daily", trigger={"clock": daily}),
        reflex("stuck", effect={"http": {"url": service.url}}, policy={"retry": {"base": "1h"}}),
    )
    kube.tide("backfill", "daily", "--from", "4d", "--to", "1d")
    kube.tide("fire", "stuck")
    note = fire(kube, "stuck")["note"]
    page.goto("#/?hours=168")
    row = page.locator(".row", has_text="daily")
    expect(row.locator("a.mark.good")).to_have_count(3)
    expect(row.locator(".mark.coming")).to_have_count(1)
    expect(row.get_by_title("To be skipped")).to_have_count(1)
    lefts = [mark.bounding_box()["x"] for mark in row.locator("a.mark.good").all()]
    assert lefts[0] - lefts[1] == pytest.approx(lefts[1] - lefts[2], abs=1) and lefts[0] > lefts[1] + 10

    stuck = page.locator(".row", has_text="stuck")
    expect(stuck.locator(".last")).to_contain_text(note)
    expect(stuck.locator("a.mark.quiet")).to_have_attribute("title", re.compile(re.escape(note)))
    row.locator("a.mark.good").first.click()
    expect(page.locator(".chain")).to_contain_text("came due")


def test_the_graph_marks_its_cycles(kube, page):
    def relay(name, hears, says):
        return reflex(name, trigger={"fact": {"signal": hears}}, when="false", effect={"emit": {"signal": says}})

    kube.apply(
        relay("ping", "a", "b"),
        relay("pong", "b", "a"),
        relay("echo", "c", "c"),
        after("audit", "pong"),
        reflex("alone"),
    )
    page.goto("#/graph")
    expect(page.locator(".node")).to_have_count(4)
    expect(page.locator("svg > path.cycle")).to_have_count(3)
    expect(page.locator("svg > path.edge")).to_have_count(1)
    expect(page.locator("figcaption")).to_have_text(["cycle echo → echo", "cycle ping → pong → ping"])
    expect(page.locator(".chips a")).to_have_text(["alone"])
    page.locator(".node b", has_text="audit").click()
    expect(page.locator("h1")).to_have_text("audit")


def test_another_sites_page_can_read_nothing_but_can_link_here(browser, kube, url, service):
    kube.apply(reflex("private"))
    service.answer = lambda call: (
        200,
        f'<a href="{url}">go</a><iframe src="{url}"></iframe>'.encode(),
        {"Content-Type": "text/html"},
    )
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(service.url)
        for mode in ("cors", "no-cors"):
            read = f"fetch('{url}api/overview', {{mode: '{mode}'}}).then(() => 'read', () => 'refused')"
            assert page.evaluate(read) == "refused"
        assert page.frames[1].url != url
        page.get_by_text("go").click()
        expect(page.locator(".who a")).to_have_text("private")


def test_it_says_when_its_data_is_old(browser, operator, kube):
    kube.apply(reflex("job"))
    with browser.new_context() as context:
        page = context.new_page()
        with viewer(kube) as url:
            page.goto(url)
            expect(page.locator(".live")).to_have_text("Live")
        expect(page.locator(".live")).to_contain_text("old")
        expect(page.get_by_role("alert").first).to_contain_text("Is it still running?")
        expect(page.locator(".who a")).to_have_text("job")


def test_a_thousand_reflexes_and_a_run_of_a_hundred_thousand_tasks(kube, page, service):
    service.answer = lambda call: (200, [{"id": n} for n in range(100_000)])
    huge = reflex(
        "huge",
        select={"http": {"url": service.url}, "unitKey": "id"},
        effect={"log": {"message": "${row.id == 7 ? row.absent : 'fine'}"}},
        policy={"retry": {"max": 0}, "rateLimit": {"count": 200, "per": "1h"}},
    )
    tree = [after(f"r-{n}", f"r-{(n - 1) // 3}" if n else "huge") for n in range(999)]
    kube("create", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": [huge, *tree]}))
    kube.wait_ready("huge")
    kube.tide("fire", "huge")

    def few_elements():
        return page.evaluate("document.querySelectorAll('*').length") < 2000

    page.goto("")
    expect(page.locator(".card header")).to_contain_text("1 of 100,000 tasks failed")
    expect(page.locator(".card .holds")).to_contain_text("more lie downstream")
    expect(page.locator(".pager")).to_contain_text("1\u201325 of 1,000")
    assert few_elements()

    page.get_by_text("Open the run").click()
    expect(page.locator(".toggle")).to_have_text(["7"])
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator(".toggle").first).to_have_text("99999")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".toggle")).to_have_text([str(99_949 - n) for n in range(50)])
    assert few_elements()

    page.get_by_role("link", name="Graph").click()
    expect(page.locator("figcaption")).to_contain_text("The 60 nearest to huge, of 1,000")
    page.get_by_role("searchbox").press_sequentially("r-998")
    expect(page.locator("figcaption")).to_contain_text("nearest to r-998")
    assert few_elements()
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("searchbox").press_sequentially("r-998")
    expect(page.locator(".who a")).to_have_text(["r-998"])
