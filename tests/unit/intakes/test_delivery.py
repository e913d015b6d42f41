import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from multidict import CIMultiDict

from tide_operator.intakes.delivery import Refused, payloads_of, stored_headers

FORM = "application/x-www-form-urlencoded"
BATCH = "application/cloudevents-batch+json"


def payload(body, content_type=None, wrapped=False):
    [one], mode = payloads_of({"content-type": content_type} if content_type else {}, body, wrapped)
    assert mode is None
    return one


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        (b'{"id": 9007199254740993}', "application/json", {"id": 9007199254740993}),
        (b'"hello"', "Application/JSON; charset=utf-8", "hello"),
        (b'\xef\xbb\xbf{"a": 1}\r\n', "text/plain", {"a": 1}),
        (b' {"a": "b=c&d"}', FORM, {"a": "b=c&d"}),
        (b"a=1&a=2&b=&c=Zo%C3%AB+x", FORM, {"a": ["1", "2"], "b": "", "c": "Zoë x"}),
        (b"payload=%7B%7D", FORM, {"payload": "{}"}),
        (b"[1]", None, [1]),
        (b"", None, {}),
    ],
)
def test_bodies_as_they_are_really_sent(body, content_type, expected):
    assert payload(body, content_type) == expected


def test_github_and_slack_may_wrap_their_json_in_a_form():
    assert payload(b"payload=%7B%22a%22%3A1%7D", FORM, wrapped=True) == {"a": 1}


@pytest.mark.parametrize(
    ("body", "content_type", "code", "words"),
    [
        (b"{", "application/json", 400, "not JSON"),
        (b"NaN", "application/json", 400, "not JSON"),
        (b'"\xff"', "application/json", 400, "not JSON"),
        (b"[" * 100_000, "application/json", 400, "not JSON"),
        (b"a=%ff", FORM, 400, "not UTF-8"),
        (b"a&" * 20_000, FORM, 400, "fields"),
        (b"--x", "multipart/form-data; boundary=x", 400, "multipart"),
        (b'{"specversion": "1.0", "source": "s", "type": "t"}', "application/cloudevents+json", 400, "no `id`"),
        (b"[]", "application/cloudevents+json", 400, "JSON object"),
        (b"{}", BATCH, 400, "JSON array"),
        (b"[" + b"0," * 1000 + b"0]", BATCH, 413, "split it"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bodies_that_are_refused(body, content_type, code, words):
    with pytest.raises(Refused, match=words) as caught:
        payload(body, content_type)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("data", "content_type"),
    [
        ({"n": 9007199254740993}, "application/json"),
        ({"n": 1}, None),
        ("Zoë", "text/plain"),
        ("plain", None),
        (b"\x00\xff", "application/octet-stream"),
        (None, None),
    ],
)
def test_a_cloud_event_is_the_same_payload_in_every_mode(data, content_type):
    attributes = {"id": "1", "source": "/shop", "type": "paid", "subject": 'Zoë 100% "x"', "tenant": "a"}
    event = CloudEvent(attributes | ({"datacontenttype": content_type} if content_type else {}), data)
    binary, structured = to_binary_event(event), to_structured_event(event)
    [expected], mode = payloads_of(structured.headers, structured.body, False)
    assert (mode, expected["subject"]) == ("structured", 'Zoë 100% "x"')
    assert payloads_of(binary.headers, binary.body, False) == ([expected], "binary")
    assert payloads_of({"content-type": BATCH}, b"[%s]" % structured.body, False) == ([expected], "batch")


def test_stored_headers_hold_no_credentials():
    credentials = (
        "Authorization Proxy-Authorization Cookie X-Api-Key apikey X-Auth X-Auth-Token X-Gitlab-Token Stripe-Signature "
        "X-Hub-Signature X-Hub-Signature-256 Webhook-Signature X-Shopify-Hmac-Sha256 X-Hook-Secret X-Amzn-Oidc-Data "
        "Cf-Access-Jwt-Assertion Ocp-Apim-Subscription-Key X-Forwarded-Client-Cert X-Password X-Proof"
    )
    harmless = ["X-GitHub-Event", "X-GitHub-Delivery", "Idempotency-Key", "X-Event-Key", "Traceparent", "X-Author"]
    headers = CIMultiDict((name, "x") for name in credentials.split() + harmless)
    headers.add("X-Original-Uri", "/intake/a/b?t=s3cret")
    assert stored_headers(headers, "x-proof", ["s3cret"]) == {name.lower(): "x" for name in harmless}


def test_repeated_headers_are_joined_and_stray_bytes_replaced():
    headers = CIMultiDict([("Via", "a"), ("via", "b"), ("X-Name", "Zo\udceb")])
    assert stored_headers(headers, None, []) == {"via": "a, b", "x-name": "Zo\ufffd"}
