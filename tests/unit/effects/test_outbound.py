"""The pure parts of what goes out and comes back."""

import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import quote, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tide_core.errors import PermanentError
from tide_operator.effects.http import idempotency_key
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.dsn import DsnError, parse_dsn, servers_of
from tide_operator.outbound.redact import Redactor
from tide_operator.outbound.reply import wait_asked
from tide_operator.outbound.url import join_url
from tide_operator.outbound.values import exact_json

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(st.text() | st.text("./%\0"))
def test_a_value_is_one_path_segment_or_refused(value):
    parts = ["https://example.com/a/", value, "/b"]
    if value in ("", ".", ".."):
        with pytest.raises(PermanentError):
            join_url(parts)
    else:
        assert [unquote(part) for part in join_url(parts).split("/")[3:]] == ["a", value, "b"]


def test_dots_are_judged_by_the_whole_segment():
    assert join_url(["http://a/b-", "", "/", ".", "x?c=", "", "&d=/", "..", ""]) == "http://a/b-/.x?c=&d=/.."
    with pytest.raises(PermanentError):
        join_url(["http://a/", ".", "", ".", "?c"])


@seeded
@given(st.text(max_size=300))
def test_idempotency_keys_fit_a_header_and_stay_apart(unit):
    keys = [idempotency_key(f"ns/r:fact:1:{each}") for each in (unit, unit + "x", quote(unit + " "), unit + " ")]
    assert len(set(keys)) == 4
    assert all(key.isascii() and key.isprintable() and len(key) <= 255 for key in keys)


@seeded
@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_no_digit_of_a_json_number_is_lost(number):
    assert Decimal(str(exact_json(str(number)))) == number


def test_numbers_that_no_float_holds_stay_text():
    assert exact_json("[1e999, 1e-999, 1e99999999999999999999, NaN]") == [
        "1e999",
        "1e-999",
        "1e99999999999999999999",
        "NaN",
    ]


def test_retry_after():
    now = datetime(2026, 3, 1, tzinfo=UTC)
    waits = {"120": 120, "0.5": 0.5, "Sun, 01 Mar 2026 00:01:00 GMT": 60, "Sun Mar  1 00:01:00 2026": 60}
    waits |= {"Sat, 28 Feb 2026 00:00:00 GMT": 0, "9" * 400: 86_400}
    assert {header: wait_asked(header, now) / timedelta(seconds=1) for header in waits} == waits
    assert [wait_asked(header, now) for header in ("", "soon", "-5", "²")] == [None] * 4


def test_redacts_each_spelling_and_spares_words_that_only_contain_a_short_value():
    redact = Redactor(['se"cret/é+1', "app", "12345678"])
    spellings = ['se"cret/é+1', "se%22cret%2F%C3%A9%2B1", 'se\\"cret\\/\\u00e9+1', "c2UiY3JldC/DqSsx"]
    assert {redact.text(f"x{each}x") for each in spellings} == {"x[redacted]x"}
    assert redact.data({"app": ["happy app", 12345678, 1]}) == {"[redacted]": ["happy [redacted]", "[redacted]", 1]}


@pytest.mark.parametrize(
    ("text", "servers", "password", "database"),
    [
        ("postgresql://app:p%2Fw@db:5433/shop?sslmode=require\n", [("db", 5433)], "p/w", "shop"),
        ("postgres://app:p@s#s?+@db/shop?channel_binding=require", [("db", 5432)], "p@s#s?+", "shop"),
        ("postgresql://app@[fd00::1]:1,b", [("fd00::1", 1), ("b", 5432)], "", "app"),
        ("postgresql:///shop?host=db&user=app&password=a+b", [("db", 5432)], "a+b", "shop"),
        ("host=db user = app password='a \\'b' dbname=shop", [("db", 5432)], "a 'b", "shop"),
    ],
)
def test_reads_connection_strings(text, servers, password, database):
    dsn = parse_dsn(text)
    assert (dsn.servers, dsn.user, dsn.password, dsn.database) == (servers, "app", password, database)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("postgresql://app:hunter2@/shop", "needs a host"),
        ("postgresql://app:hunter2@%2Fsome%2Ffolder/shop", "sockets"),
        ("postgresql://app:hunter2@db/shop?host=/some/folder", "sockets"),
        ("host=db,@abstract user=app", "sockets"),
        ("postgresql://db/shop", "names no user"),
        *((f"postgresql://app@db?{key}=hunter2", "a file") for key in ("passfile", "service", "sslkey", "sslrootcert")),
        ("postgresql://app@db?hostaddr=hunter2", "unknown parameter"),
        ("postgresql://app:hunter2/x@db/shop", "%2F"),
        ("postgresql://app@db?sslmode=hunter2", "unknown sslmode"),
        ("postgresql://app%00database%00other@db", "NUL"),
        ("jdbc:postgresql://db/shop?password=hunter2", "must look like"),
    ],
)
def test_refuses_connection_strings_without_repeating_them(text, words):
    with pytest.raises(DsnError, match=words) as refusal:
        parse_dsn(text)
    assert "hunter2" not in str(refusal.value)


def test_the_ledgers_own_string_may_use_files_and_sockets():
    assert servers_of("postgresql://db/tide?sslrootcert=/ca.pem") == [("db", 5432)]
    assert servers_of("postgresql:///tide?host=/some/folder") == []


async def test_many_callers_share_one_lookup_and_one_may_leave():
    calls, answer = [], asyncio.Event()

    async def load(key):
        calls.append(key)
        await answer.wait()
        return key

    brief = Brief(load, 60)
    leaving, *staying = (asyncio.create_task(brief(key)) for key in "aaab")
    await asyncio.sleep(0)
    leaving.cancel()
    answer.set()
    assert await asyncio.gather(*staying) == ["a", "a", "b"]
    assert calls == ["a", "b"]
