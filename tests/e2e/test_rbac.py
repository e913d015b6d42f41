"""What the chart's roles let a user do through the commands."""

import json

import pytest

from tests.support import eventually
from tests.support.kube import reflex
from tests.support.requests import NO_ROW, request, user_with

# It fails unless it is fired with a text, and then waits an hour to retry.
SAY = reflex("say", effect={"log": {"message": "${fact.payload.text}"}}, policy={"retry": {"base": "1h"}})
YEARLY = reflex("yearly", trigger={"cron": {"schedule": "@yearly"}})
BACKFILL = ("backfill", "yearly", "--from", "2025-01-01", "--to", "2025-01-01")


def printed(user, *arguments):
    result = user.tide(*arguments, "-o", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def waiting_run(user):
    printed(user, "fire", "say")
    eventually(lambda: printed(user, "runs", "say") and printed(user, "tasks", "say", "--state", "retrying"))
    return printed(user, "runs", "say")[0]


def forbidden(result):
    return result.returncode == 1 and "forbidden" in result.stderr.lower() and not result.stdout


def test_edit_can_do_everything_in_its_namespace(kube, tmp_path):
    editor = user_with(kube, "edit", tmp_path)
    editor.apply(SAY, YEARLY)
    run = waiting_run(editor)
    assert printed(editor, "cancel", run["id"])["result"] == "Cancelled"
    assert printed(editor, "retry", run["id"])[0]["result"] == "Running"
    assert len(printed(editor, *BACKFILL)) == 1
    assert printed(editor, "why", run["id"])["chain"][0]["fact"]["by"] == editor.name
    (tmp_path / "new.yaml").write_text(json.dumps(reflex("new")))
    for subject in (["say", "--input", '{"text": "hello"}'], ["-f", tmp_path / "new.yaml"]):
        assert printed(editor, "preview", *subject)["total"] == 1
    assert editor.tide("suspend", "say").returncode == editor.tide("logs", run["id"]).returncode == 0
    assert kube.list("reflexrequests") == []


def test_edit_learns_nothing_of_another_namespace(kube, tmp_path):
    editor = user_with(kube, "edit", tmp_path)
    with kube.new_namespace() as other:
        other.apply(SAY)
        run = waiting_run(other)
        for command in (["runs"], ["facts"], ["why", run["id"]], ["fire", "say"], ["preview", "say"]):
            assert forbidden(editor.within(other.namespace).tide(*command))
        assert forbidden(editor.tide("runs", "-A"))
        for command in ("why", "tasks", "cancel", "retry"):
            theirs, nobodys = editor.tide(command, run["id"]), editor.tide(command, NO_ROW)
            assert (theirs.returncode, theirs.stderr.replace(run["id"], NO_ROW)) == (1, nobodys.stderr)
        assert printed(editor, "runs") == printed(editor, "facts") == []
        assert printed(other, "runs") == [run]


def test_view_can_change_nothing(kube, tmp_path):
    viewer = user_with(kube, "view", tmp_path)
    kube.apply(SAY, YEARLY)
    run = waiting_run(kube)
    assert len(viewer.list("reflexes")) == 2
    verbs = [("fire", "say"), ("retry", run["id"]), ("cancel", run["id"]), BACKFILL, ("release", NO_ROW)]
    for command in (*verbs, ("suspend", "say"), ("preview", "say"), ("tasks", run["id"])):
        assert forbidden(viewer.tide(*command)), command
    assert "the `edit` role" in viewer.tide("fire", "say").stderr
    assert forbidden(viewer.run("get", "reflexrequests"))
    assert printed(kube, "runs") == [run]
    assert kube.get("reflex", "say")["spec"] == SAY["spec"]


def test_nobody_asks_in_anothers_name_or_writes_an_answer(kube, tmp_path):
    editor = user_with(kube, "edit", tmp_path)
    with pytest.raises(Exception, match=f"must be your own user name, {editor.name}"):
        editor.apply(request("forged", by="somebody-else", read={"view": "runs"}))
    editor.apply(request("own", by=editor.name, read={"view": "runs"}))
    assert forbidden(editor.run("patch", "reflexrequest", "own", "--subresource=status", "--type=merge", "-p", "{}"))


def test_an_unapplied_preview_needs_the_right_to_create_a_reflex(kube, tmp_path):
    kube("create", "role", "requests", "--verb=create,get,delete", "--resource=reflexrequests")
    kube("create", "rolebinding", "requests", "--role=requests", f"--serviceaccount={kube.namespace}:view")
    on_call = user_with(kube, "view", tmp_path)
    kube.apply(YEARLY)
    assert printed(on_call, "preview", "yearly")["total"] == 1
    assert "allowed to create Reflexes" in on_call.tide("preview", "-f", "-", stdin=json.dumps(YEARLY)).stderr
