import json

import pytest

from coordination.actions.submit import submit
from coordination.db import store
from coordination.errors import BadInput
from dashboard.uploads import prepare

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def home(settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path
    return tmp_path


def plan(**keys):
    steps = [{"id": "a", "task": "Do it.", "writes": ["out.txt"]}]
    return json.dumps({"name": "job", "agents": {"script": {"command": "true"}}, "steps": steps, **keys})


def test_an_upload_replaces_the_last_one_and_stays_the_same_job():
    first = submit(prepare(plan(), {"old.txt": b"1"}, None), "operator")
    files = {"ü/new.txt": b"2", "check.sh": b"#!/bin/sh\n", "plan.yaml": b"stale"}
    second = submit(prepare(plan(), files, None), "operator")
    assert first.pk == second.pk
    tree = store.source(second).tree
    assert {path: file.executable for path, file in tree.items()} == {"ü/new.txt": False, "check.sh": True}


def test_jobs_do_not_share_their_files():
    one, two = prepare(plan(), {"a": b"1"}, "語" * 100), prepare(plan(), {"a": b"2"}, "語" * 99)
    assert [each.read(each.source.tree["a"].digest) for each in (one, two)] == [b"1", b"2"]


@pytest.mark.parametrize(
    "path", ["../x", "a/../../../x", "{home}/x", "", ".", "a\0", ".git/config", "x" * 300]
)
def test_a_path_that_cannot_be_kept_inside_is_refused(home, path):
    with pytest.raises(BadInput, match="cannot be uploaded"):
        prepare(plan(), {path.format(home=home): b"x"}, None)
    assert list(home.rglob("*")) == [home / "uploads"]


@pytest.mark.parametrize("paths", [["a", "a/b"], ["a/b", "a"], ["a", "a/b/c"], ["plan.yaml/a"]])
def test_a_path_cannot_be_both_a_file_and_a_folder(paths):
    with pytest.raises(BadInput, match="clashes"):
        prepare(plan(), dict.fromkeys(paths, b"x"), None)


@pytest.mark.parametrize("source", ["..", "../..", "../upload", "~", {"git": "."}, {"path": "/"}])
def test_a_source_outside_the_upload_is_refused(source):
    with pytest.raises(BadInput, match=r"^plan.yaml:1: The source must be the uploaded files"):
        prepare(plan(source=source), {}, None)


def test_a_source_may_be_a_folder_of_the_upload():
    assert list(prepare(plan(source="docs"), {"docs/a.md": b"", "b.md": b""}, None).source.tree) == ["a.md"]


@pytest.mark.parametrize("text", ["steps: [", plan(slot=1), plan(source="missing"), "name: \ud800"])
def test_errors_name_the_plan_and_not_the_servers_folders(home, text):
    with pytest.raises(BadInput, match=r"^plan.yaml:") as error:
        prepare(text, {}, None)
    assert str(home) not in str(error.value)


def test_a_name_cannot_be_a_path():
    with pytest.raises(BadInput, match="cannot be a name"):
        prepare(plan(), {}, "../job")
