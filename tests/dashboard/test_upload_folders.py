"""What an upload does to the folder of its job."""

import json
import shutil
from pathlib import Path

import pytest

from coordination.actions.submit import preview, submit
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.queries.versions import ChangedMeanwhile
from dashboard import uploads
from dashboard.upload_folders import adopt_jobs
from dashboard.uploads import Target, prepare
from workers import validate_plan

pytestmark = pytest.mark.django_db
FILES = {"in.txt": b"In", "data/big.bin": b"Mounted", "out/log.txt": b"Start\n", ".env": b"KEY=1"}


def plan(task="Do it.", **keys):
    return json.dumps(
        {
            "name": "job",
            "source": {"exclude": ["data", "out"]},
            "mounts": {"data": "data"},
            "agents": {"script": {"command": "true", "writable": ["out"]}},
            "steps": [{"id": "a", "task": task, "writes": ["a.txt"]}],
            **keys,
        }
    )


def upload(text, files, **options):
    return submit(prepare(text, files, None), "operator", **options)


def held(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["listed", "as 0.1.0 left it"])
def folder(request, settings, tmp_path, line):
    """Of a job that has run, and whose agent has written there."""
    settings.WAVECARD_HOME = tmp_path
    folder = Path(upload(plan(), FILES).origin)
    line.run()
    (folder / "out/result.txt").write_bytes(b"Paid for")
    (folder / "out/log.txt").write_bytes(b"Start\nMore\n")
    if request.param != "listed":
        Path(f"{folder}.json").unlink()
    return folder


def test_a_preview_or_a_refused_upload_touches_nothing(folder):
    before = held(folder.parent)
    preview(prepare(plan("Other."), {}, None))
    for text in (plan("Other."), plan(source="missing"), plan(slot=1)):
        with pytest.raises(Refused):
            upload(text, {"new.txt": b""})
    assert held(folder.parent) == before


def test_an_accepted_upload_replaces_its_own_files_and_keeps_what_agents_wrote(folder):
    upload(plan("Other."), {"data/new.bin": b"New", "in.txt/now-a-folder": b""}, agreed=True)
    assert held(folder) == {
        "plan.yaml": plan("Other.").encode(),
        "data/new.bin": b"New",
        "in.txt/now-a-folder": b"",
        "out/result.txt": b"Paid for",
        "out/log.txt": b"Start\nMore\n",
    }
    upload(plan("Other."), {"in.txt": b"A file again"})
    assert (folder / "in.txt").read_bytes() == b"A file again"


def test_an_upload_names_the_agents_files_that_it_leaves_and_follows_no_link(folder, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (folder / "out/link").symlink_to(elsewhere)
    prepared = prepare(
        plan(), FILES | {"out/log.txt": b"Other", "out/link/a": b"", "out/result.txt/a": b""}, None
    )
    submit(prepared, "operator")
    assert "'out/link/a', 'out/log.txt', 'out/result.txt/a'" in prepared.warnings[-1]
    assert ((folder / "out/log.txt").read_bytes(), held(elsewhere)) == (b"Start\nMore\n", {})


@pytest.mark.parametrize("exclude", [["out"], []])
def test_a_file_that_is_left_as_it_is_is_not_called_changed(folder, exclude):
    sent = FILES | {"out/log.txt": b"Other", "out/result.txt": b"Other"}
    prepared = prepare(plan(source={"exclude": exclude}), sent, None)
    assert prepared.file_changes == {"added": [], "changed": [], "removed": []}
    assert "left as they are there: 'out/log.txt', 'out/result.txt'." in prepared.warnings[-1]
    assert ("the copy that attempts start from" in prepared.warnings[-1]) == (not exclude)


def test_the_jobs_files_are_those_that_were_uploaded(folder):
    assert Target.named("job").files() == {path: FILES[path] for path in FILES if path != "out/log.txt"}
    assert prepare(plan(), Target.named("job").files(), None).file_changes["removed"] == []


def test_the_snapshot_is_the_one_that_reading_the_jobs_own_folder_gives(folder):
    assert prepare(plan(), FILES, None).encoded == validate_plan.prepare(folder / "plan.yaml").encoded


def test_a_job_whose_folder_is_lost_still_has_its_plan_and_its_source(folder):
    shutil.rmtree(folder.parent)
    job = Job.objects.get()
    text, files = uploads.plan_text(job), Target.named("job").files()
    assert (uploads.read(text), files) == (store.plan(job), {"in.txt": b"In"})
    assert upload(text, files).plan == job.plan


def test_an_upload_does_not_replace_mounted_data_that_came_after_it_was_read(folder):
    late = prepare(plan(), FILES | {"data/big.bin": b"Late"}, None)
    upload(plan(), FILES | {"data/big.bin": b"Early"})
    with pytest.raises(ChangedMeanwhile, match="operator submitted another version of job"):
        submit(late, "operator")
    assert (folder / "data/big.bin").read_bytes() == b"Early"


def test_a_new_job_neither_inherits_nor_deletes_a_folder_that_was_left_behind(folder):
    Job.objects.all().delete()
    upload(plan(), {})
    assert list(held(folder)) == ["plan.yaml"]
    assert [path.read_bytes() for path in folder.parent.glob("*/out/result.txt")] == [b"Paid for"]


def test_deleting_a_job_leaves_nothing_of_its_upload(folder):
    uploads.discard(Job.objects.get())
    assert held(folder.parent) == {}


def test_a_job_that_is_restored_in_another_home_can_still_be_changed(folder, settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path / "other"
    settings.WAVECARD_HOME.mkdir()
    adopt_jobs()
    assert Job.objects.get().origin == str(folder)  # it holds what agents wrote

    shutil.rmtree(folder.parent)
    adopt_jobs()
    files = Target.named("job").files()
    assert files == {"in.txt": b"In"}
    job = upload(plan("Other."), files | {"data/big.bin": b"Mounted"}, agreed=True)
    assert Path(job.origin) == tmp_path / "other/uploads" / folder.name
    assert set(held(Path(job.origin))) == {"plan.yaml", "in.txt", "data/big.bin"}


def test_a_job_from_the_command_line_keeps_its_folder_after_a_restore(line):
    line.submit([{"id": "a", "task": "Do it.", "writes": ["a.txt"]}])
    Job.objects.update(origin="/gone/uploads/job")
    adopt_jobs()
    assert Job.objects.get().origin == "/gone/uploads/job"
