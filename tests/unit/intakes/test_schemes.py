import base64
import hmac
import random

import pytest
from multidict import CIMultiDict

from tests.support.senders import OTHER_SECRET, SCHEMES, SECRET, TIMED, signed
from tide_operator.intakes.delivery import Refused
from tide_operator.intakes.schemes import SCHEMES as CLASSES
from tide_operator.resources.intake import Verify

BODY = '{"id": "evt_1", "name": "Zoë ☃"}'.encode()


def scheme_of(name, secrets=(SECRET,), **options):
    verify = Verify.model_validate({"scheme": name, "secretKeyRef": {"name": "s", "key": "k"}, **options})
    return CLASSES[name](verify, secrets)


def refusal(scheme, headers, body=BODY):
    """Why the delivery is turned away, or None if it is let in."""
    try:
        (scheme_of(scheme) if isinstance(scheme, str) else scheme).check(CIMultiDict(headers), body)
    except Refused as refused:
        assert refused.code == 401
        return refused.message
    return None


@pytest.mark.parametrize("name", SCHEMES)
def test_only_the_right_secret_gets_in(name):
    assert refusal(name, signed(name, BODY)) is None
    assert "does not match" in refusal(name, signed(name, BODY, OTHER_SECRET))
    assert "is missing" in refusal(name, {})


@pytest.mark.parametrize("name", [name for name in SCHEMES if name != "bearer"])
def test_the_signature_covers_every_byte_of_the_body(name):
    for body in (BODY + b"\n", BODY.replace(b"1", b"2"), BODY + b"\xff", b""):
        assert "does not match" in refusal(name, signed(name, BODY), body)


@pytest.mark.parametrize("name", TIMED)
def test_a_delivery_counts_for_five_minutes_either_way(name):
    for age in (280, -280):
        assert refusal(name, signed(name, BODY, age=age)) is None
    for age in (320, -320, 86_400):
        assert "5 minutes" in refusal(name, signed(name, BODY, age=age))


@pytest.mark.parametrize("name", TIMED)
def test_an_old_signature_is_no_good_with_a_new_time(name):
    old = signed(name, BODY, age=1000)
    then = next((value for key, value in old.items() if "Timestamp" in key), None) or old["Stripe-Signature"][2:12]
    forged = {key: value.replace(then, str(int(then) + 1000)) for key, value in old.items()}
    assert "does not match" in refusal(name, forged)


@pytest.mark.parametrize("name", SCHEMES)
def test_both_secrets_count_during_a_change(name):
    scheme = scheme_of(name, [SECRET, OTHER_SECRET])
    assert refusal(scheme, signed(name, BODY)) is None
    assert refusal(scheme, signed(name, BODY, OTHER_SECRET)) is None


def test_stripe_sends_a_signature_for_each_of_its_secrets():
    right = signed("stripe", BODY)["Stripe-Signature"]
    time, signature = right.split(",")[:2]
    assert refusal("stripe", {"Stripe-Signature": f"{time},v1={'0' * 64},{signature},v0=abc"}) is None
    assert refusal("stripe", {"Stripe-Signature": right.replace("v1=", "v0=")})


def test_standard_webhooks_sends_a_signature_for_each_of_its_secrets_and_signs_the_id():
    headers = signed("standardWebhooks", BODY)
    several = headers | {"Webhook-Signature": f"v1,AAAA v2a,BBBB {headers['Webhook-Signature']}"}
    assert refusal("standardWebhooks", several) is None
    assert refusal("standardWebhooks", {key.replace("Webhook", "Svix"): v for key, v in headers.items()}) is None
    assert refusal("standardWebhooks", headers | {"Webhook-Id": "another"})


def test_a_secret_that_is_not_base64_is_no_standard_webhooks_secret():
    for secret in ("hunter2!", "whsec_", "whsec_A", "===="):
        with pytest.raises(ValueError, match="whsec_ and base64"):
            scheme_of("standardWebhooks", [secret])


def test_githubs_published_example():
    scheme = scheme_of("github", ["It's a Secret to Everybody"])
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert refusal(scheme, {"X-Hub-Signature-256": signature}, b"Hello, World!") is None
    sha1 = "sha1=" + hmac.new(b"It's a Secret to Everybody", b"Hello, World!", "sha1").hexdigest()
    assert refusal(scheme, {"X-Hub-Signature": sha1}, b"Hello, World!")


def test_hmac_in_other_senders_forms():
    digest = hmac.digest(SECRET.encode(), BODY, "sha256")
    assert refusal("hmac", {"x-signature": f"sha256={digest.hex().upper()}"}) is None
    shop = scheme_of("hmac", header="X-Shop-Proof", encoding="base64")
    assert refusal(shop, {"X-Shop-Proof": base64.b64encode(digest).decode()}) is None
    assert refusal(shop, {"X-Shop-Proof": digest.hex()})
    long = scheme_of("hmac", algorithm="sha512", prefix="v1=")
    assert refusal(long, {"X-Signature": "v1=" + hmac.digest(SECRET.encode(), BODY, "sha512").hex()}) is None


def test_bearer_forms():
    assert refusal("bearer", {"authorization": f"bearer  {SECRET}"}) is None
    assert "Bearer <token>" in refusal("bearer", {"Authorization": SECRET})
    assert refusal("bearer", {"Authorization": "Bearer "})
    assert refusal(scheme_of("bearer", header="X-Gitlab-Token"), {"X-Gitlab-Token": SECRET}) is None


PIECES = [*",= .-+_\t\0é٣²\udcff", "", "t=", "v1=", "v1,", "v0=", "sha256=", "Bearer ", "nan", "1e400", "9" * 5000]


def mangled(chance, text):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        end = chance.choice([start, start + 1, start + 8, len(text)])
        text = text[:start] + chance.choice([*PIECES, text]) + text[end:]
    return text


@pytest.mark.parametrize("name", SCHEMES)
def test_no_mangled_header_gets_in_without_the_proof_or_raises_anything_but_401(name):
    chance, scheme = random.Random(name), scheme_of(name)
    wrong, right = signed(name, BODY, OTHER_SECRET), signed(name, BODY)
    key = next(key for key in right if key == "Authorization" or "Signature" in key)
    proof = right[key].rstrip("=")[-30:]
    for _ in range(3000):
        header = chance.choice(list(wrong))
        assert refusal(scheme, wrong | {header: mangled(chance, wrong[header])})
        value = mangled(chance, right[key])
        assert refusal(scheme, right | {key: value}) or proof in value
