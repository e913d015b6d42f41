import pytest
from pydantic import ValidationError

from tide_core.model.base import summarize
from tide_operator.effects import EffectSpec

MAIN = {"name": "main", "image": "busybox"}


def spec(container=MAIN, pod=None, **more):
    return {"spec": {"template": {"spec": {"containers": [container], **(pod or {})}}, **more}}


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"spec": {"containers": [MAIN]}}, "job.spec.template: is missing"),
        ({"spec": {"template": {"spec": {"containers": MAIN}}}}, "job.spec.template.spec.containers: found"),
        (spec("busybox"), "containers[0]: found"),
        (spec({"name": "main"}), "containers[0].image: is missing"),
        (spec(MAIN | {"env": {"A": "b"}}), "containers[0].env: found"),
        (spec(MAIN | {"volumeMounts": [{"name": "v", "mountPath": "/var/run/tide/"}]}), "holds the input"),
        (spec(pod={"volumes": [{"name": "tide-input"}]}), "volume of the input"),
        (spec(manualSelector=True), "job.spec.manualSelector"),
        (spec(ttlSecondsAfterFinished="1h"), "whole number"),
        (spec() | {"env": {"TIDE_ATTEMPT": "1"}}, "job.env.TIDE_ATTEMPT: is set by Tide"),
        (spec() | {"env": {"A=B": "1"}}, "cannot name a variable"),
        (spec() | {"metadata": {"labels": {"tide.dev/task": "x"}}}, "set by Tide"),
    ],
)
def test_a_wrong_job_names_its_field(job, words):
    with pytest.raises(ValidationError) as caught:
        EffectSpec.model_validate({"job": job})
    assert words in summarize(caught.value)
