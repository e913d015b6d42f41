import gzip
import ssl
from datetime import timedelta
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support import eventually_async
from tests.support.service import Service

AWKWARD = "a/b?c=d&e#f 'g' \"h\" ${params} %2F;é\r\nX-Extra: 1"
TOKEN = "sk_live_51H/x+y=z"


def http(url, **more):
    return {"http": {"url": url, **more}}


def secret(into, **more):
    return {"secretKeyRef": {"name": "api", "key": "token"}, "into": into, **more}


async def test_posts_json_with_one_key_on_every_attempt(rig, service):
    service.answer = lambda _: (503, {}) if len(service.requests) == 1 else (201, {"id": 9007199254740993})
    task = await rig.attempt(http(service.url + "/a/${row.id}", body={"n": "${row.n}"}), {"n": 9007199254740993})
    assert task.state == "retrying"
    await rig.advance(60)

    (task,) = await rig.tasks()
    first, second = service.requests
    assert (task.state, task.output) == ("done", {"status": 201, "body": {"id": 9007199254740993}})
    assert (first.method, first.path, first.json) == ("POST", "/a/1", {"n": 9007199254740993})
    assert first.headers["Content-Type"] == "application/json"
    assert (
        first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] == f"r:{(await rig.last_run()).cause}:1"
    )


async def test_own_idempotency_key_wins_and_null_leaves_a_header_out(rig, service):
    await rig.attempt(http(service.url, headers={"idempotency-key": "${row.id}", "X-No": "${null}"}))
    assert service.requests[0].headers.get_all("Idempotency-Key") == ["1"]
    assert "X-No" not in service.requests[0].headers


async def test_statuses(rig, service):
    service.answer = lambda request: (int(request.path[1:]), b"", {"Location": service.url + "/200"})
    states = {200: "done", 204: "done", 402: "done", 408: "retrying", 429: "retrying", 500: "retrying"}
    states |= {301: "failed", 307: "failed", 400: "failed", 404: "failed"}
    found = {
        status: (await rig.attempt(http(f"{service.url}/{status}", acceptStatus=[402]))).state for status in states
    }
    assert found == states
    assert len(service.requests) == len(states)


async def test_obeys_retry_after(rig, service):
    service.answer = lambda _: (429, {}, {"Retry-After": "900"})
    task = await rig.attempt(http(service.url))
    assert task.due == rig.now + timedelta(seconds=900)


async def test_network_errors_are_retried(rig, closed_port):
    for url, words in ((f"http://127.0.0.1:{closed_port}", "Cannot connect"), ("http://gone.test", "cannot resolve")):
        task = await rig.attempt(http(url))
        assert task.state == "retrying"
        assert words in task.error


async def test_a_row_changes_no_url_or_header(rig, service):
    effect = http(service.url + "/a/${row.id}/b?x=${row.id}", query={"y": "${row.id}"}, body="${row}")
    assert (await rig.attempt(effect, {"id": AWKWARD})).state == "done"

    (request,) = service.requests
    url = urlsplit(request.path)
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", AWKWARD, "b"]
    assert ";" not in url.path
    assert parse_qsl(url.query) == [("x", AWKWARD), ("y", AWKWARD)]
    assert request.json == {"id": AWKWARD}
    assert "X-Extra" not in request.headers
    assert unquote(request.headers["Idempotency-Key"]).endswith(AWKWARD)


async def test_values_that_cannot_stay_data_send_nothing(rig, service):
    task = await rig.attempt(http(service.url, headers={"X-Name": "${row.v}"}), {"v": AWKWARD})
    assert (task.state, "headers.X-Name" in task.error) == ("failed", True)
    for value in ("..", "", None, {"a": 1}):
        task = await rig.attempt(http(service.url + "/users/${row.v}", method="DELETE"), {"v": value})
        assert (task.state, "url:" in task.error) == ("failed", True)
    assert service.requests == []


async def test_an_expression_at_the_start_is_taken_as_it_is(rig, service):
    await rig.attempt(http("${row.base}/${row.v}"), {"base": service.url + "/v1/é", "v": "a/b"})
    assert service.requests[0].path == "/v1/%C3%A9/a%2Fb"
    assert (await rig.attempt(http("${row.base}"), {"base": "mailto:someone"})).state == "failed"


async def test_content_type_chooses_the_encoding(rig, service):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    await rig.attempt(http(service.url, headers=form, body={"a": "x&y", "n": [1, 2], "no": None}))
    await rig.attempt(http(service.url, headers={"content-type": "text/csv"}, body="a,é\n"))
    await rig.attempt(http(service.url, body="hello"))
    await rig.attempt(http(service.url, method="GET"))
    assert [each.body for each in service.requests] == [b"a=x%26y&n=1&n=2", "a,é\n".encode(), b'"hello"', b""]


async def test_replies_keep_their_digits_and_their_text(rig, service):
    for content, media, body in (
        (b'{"a": 0.1, "b": 12345678901234567890.12}', "application/json", {"a": 0.1, "b": "12345678901234567890.12"}),
        (b'\xef\xbb\xbf{"a": 1}', "text/plain", {"a": 1}),
        (b"42", "text/plain", "42"),
        (b"caf\xe9", "text/plain; charset=latin-1", "café"),
        (b"{oops", "application/json; charset=nonsense", "{oops"),
        (b"caf-dma", "text/plain; charset=Punycode", "caf-dma"),
        (b"", "application/json", None),
    ):
        service.answer = lambda _, content=content, media=media: (200, content, {"Content-Type": media})
        assert (await rig.attempt(http(service.url))).output == {"status": 200, "body": body}


async def test_a_reply_past_the_limit_fails_clearly_even_if_it_came_compressed(rig, service):
    service.answer = lambda _: (200, gzip.compress(b" " * 20_000_000), {"Content-Encoding": "gzip"})
    task = await rig.attempt(http(service.url))
    assert task.state == "failed"
    assert "answered 200 with more than 1 MiB" in task.error


async def test_secrets_go_where_they_are_told_and_never_come_back(rig, service, kube):
    kube.secret("api", token=TOKEN + "\n")
    uses = [secret("headers.Authorization", prefix="Bearer "), secret("query.key"), secret("body.auth.key")]
    for status in (200, 401, 500):
        service.answer = lambda r, status=status: (status, {"saw": [r.path, r.headers["Authorization"], r.json]})
        task = await rig.attempt(http(service.url, body={"a": 1}, secrets=uses))
        recorded = task.error or task.output_json
        assert recorded.count("[redacted]") == 3
        assert "sk_live" not in recorded

    request = service.requests[0]
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert parse_qsl(urlsplit(request.path).query) == [("key", TOKEN)]
    assert request.json == {"a": 1, "auth": {"key": TOKEN}}


async def test_a_url_from_a_secret_is_hidden_in_its_parts_too(rig, service, kube):
    kube.secret("api", token=f"http://bot:hunter2hunter2@127.0.0.1:{service.port}/services/T0/B0/XXXXXXXX")
    service.answer = lambda r: (404, f"Cannot POST {r.path} as {r.headers['Authorization']}".encode())
    task = await rig.attempt({"http": {"secrets": [secret("url")]}})
    assert service.requests[0].headers["Authorization"] == "Basic Ym90Omh1bnRlcjJodW50ZXIy"
    assert task.error.endswith("Cannot POST [redacted] as Basic [redacted]")


async def test_a_new_or_changed_secret_takes_effect(rig, service, kube):
    effect = http(service.url, secrets=[secret("headers.X-Key")])
    task = await rig.attempt(effect)
    assert task.state == "retrying"
    assert f"no Secret api in the namespace {kube.namespace}" in task.error

    for value in ("first", "second"):
        kube.secret("api", token=value)

        async def arrives(value=value):
            await rig.attempt(effect)
            return service.requests and service.requests[-1].headers["X-Key"] == value

        await eventually_async(arrives)


async def test_connections_are_reused_within_a_namespace_and_keep_no_cookies(rig, service, names):
    names["api.example.test"] = ["127.0.0.1"]
    service.answer = lambda _: (200, {}, {"Set-Cookie": "session=1"})
    for namespace in ("a", "a", "b"):
        await rig.attempt(http(f"http://api.example.test:{service.port}"), namespace=namespace)
    first, second, other = service.requests
    assert first.peer == second.peer != other.peer
    assert [each.headers["Cookie"] for each in service.requests] == [None] * 3


async def test_preview_shows_the_request_and_sends_nothing(rig, service, kube):
    kube.secret("api", token=TOKEN)
    uses = [secret("headers.Authorization", prefix="Bearer ")]
    unit = await rig.preview(http(service.url + "/${'a b'}", body={"n": "${1 + 1}"}, secrets=uses))
    assert unit.shown == {
        "method": "POST",
        "url": service.url + "/a%20b",
        "headers": {"Authorization": "Bearer [secret api/token]"},
        "body": {"n": 2},
    }
    assert service.requests == []


@pytest.mark.parametrize("trusted", [True, False])
async def test_https_checks_the_certificate_against_the_name(rig, names, certificate, trusted, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate.file, certificate.key)
    # What SSL_CERT_FILE does at start-up.
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", ssl.create_default_context(cafile=certificate.file))
    host = "db.example.test" if trusted else "other.example.test"
    names[host] = ["127.0.0.1"]
    with Service(tls) as service:
        task = await rig.attempt(http(f"https://{host}:{service.port}"))
    assert (task.state, len(service.requests)) == (("done", 1) if trusted else ("retrying", 0))
