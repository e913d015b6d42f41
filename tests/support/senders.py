"""Webhook senders. Each signs with its provider's own library, where there is one."""

import hashlib
import hmac
import time
from datetime import UTC, datetime

from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from stripe import WebhookSignature

# Standard Webhooks needs base64, and the others take any text.
SECRET = "whsec_dGhlIHNlY3JldCBvZiB0b2RheSBpcyB0aGlz"
OTHER_SECRET = "whsec_dGhlIHNlY3JldCBvZiBhbm90aGVyIHRpbWUh"
SCHEMES = ["bearer", "hmac", "github", "stripe", "slack", "standardWebhooks"]
TIMED = ["stripe", "slack", "standardWebhooks"]


def signed(scheme, body, secret=SECRET, age=0, id="delivery-1"):
    """The headers that the sender would put on this body, `age` seconds ago."""
    at = int(time.time()) - age
    digest = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    match scheme:
        case "bearer":
            return {"Authorization": f"Bearer {secret}", "Idempotency-Key": id}
        case "hmac":
            return {"X-Signature": digest, "Idempotency-Key": id}
        case "github":
            return {"X-Hub-Signature-256": f"sha256={digest}", "X-GitHub-Delivery": id}
        case "stripe":
            return {"Stripe-Signature": WebhookSignature.generate_signature_header(body.decode(), secret, timestamp=at)}
        case "slack":
            signature = SignatureVerifier(secret).generate_signature(timestamp=str(at), body=body)
            return {"X-Slack-Signature": signature, "X-Slack-Request-Timestamp": str(at)}
        case "standardWebhooks":
            signature = Webhook(secret).sign(id, datetime.fromtimestamp(at, UTC), body)
            return {"Webhook-Id": id, "Webhook-Timestamp": str(at), "Webhook-Signature": signature}
    raise ValueError(scheme)
