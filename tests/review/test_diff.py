import json
import os

import pytest
from markdown_it import MarkdownIt

from tests.review.samples import NOW, cron, daily, link, typed, write
from tests.support.kube import manifest, reflex


def said(tide, old, new, at=NOW):
    """The sentences, with `!` before a risk."""
    write("old.yaml", *old), write("new.yaml", *new)
    result = tide("diff", "old.yaml", "new.yaml", "--at", at, "-o", "json")
    return [("! " if each["risk"] else "") + each["text"] for each in json.loads(result.out)["summary"]]


def http(url="http://a/x", **more):
    return {"http": {"url": url, **more}}


def job(image, *env):
    return {"job": {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": image, "env": [*env]}]}}}}}


def weekly(day, at):
    return reflex("a", trigger={"clock": {"every": "week", "day": day, "at": at, "timeZone": "UTC"}})


def intake(scheme, **verify):
    return manifest("Intake", "door", {"webhook": {"verify": {"scheme": scheme, **verify}}})


HOURLY = "trigger: {interval: {every: 1h}}\n"
SECRET = {"name": "pay", "key": "token"}


@pytest.mark.parametrize(
    ("old", "new", "sentences"),
    [
        (
            daily("a", "03:00", "Europe/Vienna"),
            daily("a", "09:00", "Europe/Vienna"),
            ["a moves from 03:00 to 09:00 Europe/Vienna; the next run is 6 hours later."],
        ),
        (
            daily("a", "11:00"),
            daily("a", "15:00"),
            [
                "a moves from 11:00 to 15:00 UTC; the next run is 4 hours later.",
                "a has run on Fri 2026-03-20 11:00 UTC, so it does not run on Fri 2026-03-20 15:00 UTC.",
            ],
        ),
        (
            daily("a", "15:00"),
            daily("a", "11:00"),
            [
                "! a loses its run of Fri 2026-03-20 15:00 UTC if this is applied now, as the new time has passed.",
                "a moves from 15:00 to 11:00 UTC; the next run is 20 hours later.",
            ],
        ),
        (
            cron("a", "0 11 * * *"),
            cron("a", "0 15 * * *"),
            [
                "! a runs twice in one day if this is applied now: at Fri 2026-03-20 11:00 UTC and again at "
                "Fri 2026-03-20 15:00 UTC.",
                "instead of at 11:00 every day (UTC); the next run is 20 hours earlier.",
            ],
        ),
        (
            weekly("tue", "21:00"),
            weekly("wed", "23:00"),
            [
                "a runs every Wednesday at 23:00 UTC instead of every Tuesday at 21:00 UTC; "
                "the next run is 1 day 2 hours later."
            ],
        ),
        (
            cron("a", "0 3 * * *"),
            cron("a", "* 3 * * *"),
            ["the next run stays where it is; that is 1,680 runs in the next 28 days instead of 28."],
        ),
        (daily("a"), cron("a", "0 3 * * *"), ["a keeps its times, with the trigger cron; its runs get other keys"]),
        (reflex("a", trigger={"interval": {"every": "1h"}}), cron("a", "@hourly"), ["with the trigger cron."]),
        (reflex("a", trigger={"interval": {"every": "1m"}}), cron("a", "* * * 1-11 *"), ["instead of every 1m"]),
        (
            cron("a", "@daily"),
            reflex("a", trigger={"cron": {"schedule": "@daily", "skipDates": ["12-25"]}}),
            ["a now skips 12-25."],
        ),
        (
            daily("a"),
            daily("a", suspend=True),
            ["! a is suspended: its runs, from that of Sat 2026-03-21 03:00 UTC on"],
        ),
        (daily("a", suspend=True), daily("a"), ["a is resumed; the next run is on Sat 2026-03-21 03:00 UTC."]),
        (daily("a"), reflex("a"), ["! a runs only by hand instead of every day at 03:00 UTC."]),
        (daily("a"), daily("a", polcy={}), ["! a is refused, so the old version keeps running: spec.polcy: unknown"]),
        (daily("a"), daily("a", polcy={}, suspend=True), ["! a is refused", "! a is suspended"]),
        (
            daily("a", effect=http()),
            daily("b", effect=http()),
            ["! a is renamed to b", "b is new: every day at 03:00 UTC, it sends POST http://a/x."],
        ),
        (
            reflex("a", policy={"retry": {"max": 5}}),
            reflex("a", policy={"timeout": "0s"}),
            ["a allows 3 retries instead of 5 and gives an attempt unlimited time instead of 30s."],
        ),
        (
            reflex("a", effect=http()),
            reflex("a", effect=http("http://b/x", secrets=[{"secretKeyRef": SECRET, "into": "headers.Key"}])),
            ["! a calls another host", "! a now reads the Secret pay/token.", "a sets effect.http.secrets[0]"],
        ),
        (
            reflex("a", effect=job("a:1")),
            reflex("a", effect=job("a:2", {"name": "T", "valueFrom": {"secretKeyRef": SECRET}})),
            ["! a now reads the Secret pay/token.", "a runs the image a:2 instead of a:1 and sets"],
        ),
        (reflex("a", params={"n": 1}), reflex("a", params={"n": True}), ["a changes params.n from 1 to true."]),
        (reflex("a", params={"n": 1}), reflex("a", params={"n": "1"}), ['a changes params.n from 1 to "1".']),
        (reflex("a"), reflex("a", params={"n": None}), ["a sets params.n to"]),
        (link("a", "s"), link("a", "s", when="fact.payload.ok"), ["a now runs only if fact.payload.ok."]),
        (
            intake("github", secretKeyRef=SECRET),
            intake("none"),
            ["! The Intake door checks no signature", "webhook.verify.scheme from github to none"],
        ),
    ],
)
def test_one_edit(tide, old, new, sentences):
    found = said(tide, [old], [new])
    assert len(found) == len(sentences), found
    assert all(part in text for part, text in zip(sentences, found, strict=True)), found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("policy: {retry: {base: 90s}, order: any}", "policy: {retry: {base: 1m30s, max: 3}}\nsuspend: false"),
        (HOURLY + "policy: {catchUp: skip}", HOURLY + "policy: {lateAfter: 60m, catchUp: skip}"),
        ("trigger: {cron: {schedule: '@weekly'}}", "trigger: {cron: {schedule: 0 0 * * SUN, timeZone: UTC}}"),
        (
            "trigger: {fact: {signal: [a, b]}}\nwhen: now=='a'",
            'trigger: {fact: {signal: [b, a]}}\nwhen: ${ now == "a" }',
        ),
        ("effect: {http: {url: 'http://a/${now}'}}", "effect: {http: {method: POST, url: 'http://a/${ now }'}}"),
        ("effect: {http: {url: 'http://a'}}", "effect: {http: {url: 'http://a'}}\npolicy: {concurrency: 256}"),
        ("params: {a: 1, b: [2.0]}", "params: {b: [2], a: 1}"),
    ],
)
def test_a_change_of_form_is_no_change(tide, old, new):
    write("old.yaml", typed(old)), write("new.yaml", typed(new).replace("Test.", "Reworded."))
    result = tide("diff", "old.yaml", "new.yaml", "--exit-code")
    assert (result.code, result.out, tide("lint", "new.yaml").code) == (0, "No change in behaviour\n", 0)


def test_loops_and_what_is_downstream(tide):
    start = [link("a", "x", "y", when="fact.payload"), link("b", "y", "z"), link("c", "y")]
    closed = [start[0], link("b", "y", "x"), start[2]]
    found = said(tide, start, closed)
    assert found[0] == "! This closes a loop: a → b → a. Only the condition or selection of a can end it."
    assert found[-1] == "Downstream, and not edited: a and c."
    assert "This breaks the loop a → b → a." in said(tide, closed, start)
    [refusal] = said(tide, closed, [link("a", "x", "y"), *closed[1:]])
    assert refusal.startswith(
        "! a is refused, so the old version keeps running: spec.trigger: it closes the loop a → b → a"
    )


def test_a_removal_tells_of_the_listeners_that_it_strands(tide):
    listeners = [link("b", "s"), reflex("c", trigger={"fact": {"run": "a"}})]
    found = said(tide, [daily("a", effect={"emit": {"signal": "s"}}), *listeners], listeners)
    assert [text.split(",")[0].split(":")[0] for text in found[:3]] == [
        "! a is removed",
        "! b may never run",
        "! c may never run",
    ]


def test_a_file_that_cannot_be_read_is_not_a_removal(tide):
    write("old.yaml", daily("a")), write("new.yaml", "a: [")
    result = tide("diff", "old.yaml", "new.yaml")
    assert (result.code, result.out) == (1, "")
    assert "new.yaml cannot be read" in result.err


def test_revisions(tide, repository):
    write("deploy/é a.yaml", daily("a")), write("other/b.yaml", daily("b"))
    repository.commit()
    repository.git("switch", "--quiet", "--create", "topic")
    write("deploy/é a.yaml", daily("a", "04:00")), write("fresh/c.yaml", daily("c"))
    repository.commit()

    def headline(*arguments):
        return tide("diff", *arguments).out.splitlines()[0]

    assert headline("main", "HEAD") == "1 changed, 1 added, 1 unchanged"
    assert headline("main", "HEAD", "--path", "deploy") == headline("main", "deploy") == "1 changed"
    assert headline("main:fresh", "HEAD:fresh/c.yaml") == "1 added"
    assert [tide("diff", *sides, "--exit-code").code for sides in (["HEAD", "."], ["main", "."], ["nope", "."])] == [
        0,
        1,
        2,
    ]
    assert tide("diff", "main", "HEAD", "--path", "delpoy").code == 2
    os.chdir("deploy")
    assert headline("main", "HEAD") == "1 changed"


HOSTILE = "@team #1 <img src=x> [a](http://a) ``` `b` \\| | \n\n# c </details> \x02 :tada: **d** https://example.com"


def test_text_from_a_manifest_stays_text(tide):
    new = [
        link("a", "s", HOSTILE, intent=HOSTILE, params={HOSTILE: HOSTILE}),
        link("b", HOSTILE, when=json.dumps(HOSTILE)),
        reflex(HOSTILE),
        reflex("d", **{HOSTILE: 1}),
    ]
    write("old.yaml", link("a", "s")), write("new.yaml", *new)
    tokens = MarkdownIt("commonmark").enable("table").parse(tide("diff", "old.yaml", "new.yaml", "-o", "markdown").out)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert any("@team" in child.content for child in inline)
    outside = [token for token in (*tokens, *inline) if token.type not in ("inline", "code_inline")]
    for token in outside:
        text = token.content.partition("<code>")[0] + token.content.partition("</code>")[2]
        assert not any(mark in text for mark in ("@team", "<img", "**d", "](")), token.content
        assert "<img" not in token.content
    assert [token.info for token in tokens if token.type == "fence"] == ["mermaid"]


def test_a_comment_for_500_changes_fits(tide):
    def reflexes(text):
        return [
            link(f"r{n}-{'x' * 200}", f"s{n // 20}", f"s{n // 20 + 1}", params={"a": text * 300}) for n in range(500)
        ]

    write("old.yaml", daily("gone"), *reflexes("é")), write("new.yaml", *reflexes("🌊"))
    comment = tide("diff", "old.yaml", "new.yaml", "-o", "markdown").out
    assert 30_000 < len(comment.encode()) < 65_536
    assert comment.startswith("### Tide: 1 removed, 500 changed\n\n- ⚠️ `gone` is removed")
    assert comment.count("<details>") == comment.count("</details>") > 0
    assert "more do not fit" in comment
