"""A cluster as a user sees it: through kubectl and `tide`."""

import json
import uuid
from pathlib import Path

from tests.support import ROOT
from tests.support.cli import run_tide
from tests.support.waiting import eventually
from tide_operator.local.kubectl import Kubectl


def manifest(kind, name, spec):
    return {"apiVersion": "tide.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def reflex(name, **spec):
    """A Reflex that is fired by hand and logs, unless `spec` says otherwise."""
    defaults = {"intent": f"Test {name}.", "trigger": {"manual": {}}, "effect": {"log": {"message": name}}}
    return manifest("Reflex", name, defaults | spec)


def condition(resource, type_):
    """The condition of that type, if it is about the present generation; or else {}."""
    generation = resource["metadata"].get("generation")
    for each in resource.get("status", {}).get("conditions", []):
        if each["type"] == type_ and each.get("observedGeneration", generation) == generation:
            return each
    return {}


class Kube:
    """`kube("get", "pods")` returns kubectl's output or raises; `kube.run(...)` returns a CompletedProcess."""

    def __init__(self, kubeconfig, namespace="default"):
        self.kubeconfig = Path(kubeconfig).absolute()
        self.namespace = namespace
        self._kubectl = Kubectl((f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"))
        self.run = self._kubectl.run

    def __call__(self, *arguments, stdin=""):
        return self._kubectl(*arguments, stdin=stdin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Delete the namespace."""
        self("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")

    def with_crds(self):
        self.apply(*sorted(ROOT.glob("crds/tide.dev_*.yaml")))
        self("wait", "--for=condition=Established", "crd", "--all")
        return self

    def within(self, namespace):
        return Kube(self.kubeconfig, namespace)

    def new_namespace(self, **labels):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        return self.within(name)

    def apply(self, *documents):
        """Each is a dict, YAML text, or the Path of a file or a folder."""
        texts = [
            each if isinstance(each, str) else json.dumps(each) for each in documents if not isinstance(each, Path)
        ]
        sources = [f"--filename={each}" for each in documents if isinstance(each, Path)]
        # The leading separator makes kubectl read the stream as YAML, of which JSON is a part.
        stdin = "".join(f"---\n{text}\n" for text in texts)
        return self("apply", *sources, *(["--filename=-"] if texts else []), stdin=stdin)

    def secret(self, name, **data):
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})

    def get(self, kind, name):
        """The object, or {} if there is none."""
        return json.loads(self("get", kind, name, "--ignore-not-found", "-o", "json") or "{}")

    def list(self, kind, *options):
        return json.loads(self("get", kind, *options, "-o", "json"))["items"]

    def patch(self, kind, name, patch, *options):
        self("patch", kind, name, "--type=merge", "--patch", json.dumps(patch), *options)

    def wait(self, kind, name, check, timeout=60):
        """The object, once `check(object)` is true. A missing key counts as not yet."""

        def checked():
            resource = self.get(kind, name)
            try:
                assert check(resource)
            except (AssertionError, LookupError):
                raise AssertionError(f"{kind}/{name} is still {json.dumps(resource, indent=1)}") from None
            return resource

        return eventually(checked, timeout, every=0.3)

    def wait_ready(self, name, kind="reflex", status="True"):
        return self.wait(kind, name, lambda resource: condition(resource, "Ready")["status"] == status)

    def wait_result(self, name, result="Succeeded", timeout=60):
        """The Reflex's `status.lastRun`, once it has that result."""
        found = self.wait("reflex", name, lambda resource: resource["status"]["lastRun"]["result"] == result, timeout)
        return found["status"]["lastRun"]

    def tide(self, *arguments, **options):
        """Run a `tide` command in this namespace."""
        return run_tide(*arguments, "-n", self.namespace, env={"KUBECONFIG": str(self.kubeconfig)}, **options)
