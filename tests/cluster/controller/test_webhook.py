"""The validating webhook, called by a real API server."""

import json

import pytest

from tests.support import eventually
from tests.support.kube import manifest, reflex
from tide_operator.local import free_port

KIND = "validatingwebhookconfiguration"


@pytest.fixture
def webhook(own_kube):
    """The settings for a webhook that the API server calls for this namespace alone."""
    name, port = own_kube.namespace, free_port()
    rule = {"apiGroups": ["tide.dev"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    hook = {
        "name": "validate.tide.dev",
        "clientConfig": {"url": f"https://localhost:{port}/validate"},
        "rules": [{**rule, "resources": ["reflexes", "intakes"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    own_kube.apply({**kind, "metadata": {"name": name}, "webhooks": [hook]})
    yield {"service": "tide", "secret": "tide-webhook", "configuration": name, "port": port}
    own_kube("delete", KIND, name)


def attempt(kube, document):
    return kube.run("apply", "--dry-run=server", "--filename=-", stdin=json.dumps(document))


def refuses(kube):
    return attempt(kube, reflex("probe", polcy={})).returncode == 1


def link(name, hears, says, **spec):
    return reflex(name, trigger={"fact": {"signal": hears}}, effect={"emit": {"signal": says}}, **spec)


def test_it_refuses_an_objects_own_faults_and_warns_of_the_rest(own_kube, start_operator, webhook):
    own_kube.apply(reflex("early", polcy={}), link("ping", "a", "b"))  # it fails open
    start_operator(webhook=webhook)
    eventually(lambda: refuses(own_kube))

    refused = {
        "spec.polcy: unknown key; did you mean 'policy'?": reflex("a", polcy={}),
        "spec.effect.log.message: ${nope}": reflex("a", effect={"log": {"message": "${nope}"}}),
        "spec.effect.handler.input: ${1 +}": reflex("a", effect={"handler": {"name": "later", "input": "${1 +}"}}),
        "spec.trigger: it wakes itself": link("a", "x", "x"),
        "spec.webhook.verify: is required": manifest("Intake", "a", {"webhook": {}}),
        "spec.policy.timeout: ": reflex("early", policy={"timeout": "soon"}),
    }
    for message, document in refused.items():
        result = attempt(own_kube, document)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr

    warned = {
        "will not be Ready: spec.trigger.fact.run: there is no reflex 'b'": reflex("a", trigger={"fact": {"run": "b"}}),
        "will not be Ready: spec.effect.handler.name": reflex("a", effect={"handler": {"name": "later"}}),
        "will not be Ready: spec.trigger: it closes the loop pong → ping → pong": link("pong", "b", "a"),
        "it lies on a guarded loop": link("pong", "b", "a", when="true"),
        "spec.polcy: unknown key": reflex("early", polcy={}, suspend=True),
    }
    for message, document in warned.items():
        result = attempt(own_kube, document)
        assert (result.returncode, message in result.stderr) == (0, True), result.stderr

    assert attempt(own_kube, reflex("a", trigger={"fact": {"run": "ping"}})).stderr == ""


def test_the_certificate_is_made_once_and_trusted_again_after_an_upgrade(own_kube, start_operator, webhook):
    first = start_operator(webhook=webhook)
    eventually(lambda: refuses(own_kube))
    secret = own_kube.get("secret", "tide-webhook")
    first.stop()
    own_kube(
        "patch",
        KIND,
        own_kube.namespace,
        "--type=json",
        '-p=[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]',
    )

    start_operator(webhook=webhook, resync="300ms")
    eventually(lambda: refuses(own_kube))
    assert own_kube.get("secret", "tide-webhook") == secret

    own_kube("delete", "secret", "tide-webhook")
    new = own_kube.wait("secret", "tide-webhook", lambda found: found["data"]["tls.crt"])["data"]["tls.crt"]
    own_kube.wait(KIND, own_kube.namespace, lambda found: found["webhooks"][0]["clientConfig"]["caBundle"] == new)
    eventually(lambda: refuses(own_kube))
