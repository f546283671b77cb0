import pytest

from coordination.actions import steering, submit
from coordination.actions.hand_in import hand_in
from coordination.db import store
from coordination.errors import Refused
from coordination.maintenance import deleting
from coordination.models import Blob, Job
from coordination.results.exports import export
from coordination.results.verify import verify_job
from dashboard.cli.commands import maintenance
from tests.support.plans import step

STEPS = [step("a", 3), step("b", needs=["a"])]


def stored():
    return set(Blob.objects.values_list("pk", flat=True))


def test_deleting_frees_exactly_what_no_other_job_names(line, tmp_path):
    line.submit(STEPS, {"both.txt": "shared", "old.txt": "first"}, name="kept", approve="auto")
    line.run(failing=["a/2"])
    line.answer("failure")
    line.run()
    export(line.job, tmp_path / "out", "owner")
    kept = line.submit(STEPS, {"old.txt": "second"}, name="kept", approve="auto", agreed=True)
    assert len(deleting.free_blobs().digests) == 1  # the record that the export kept while it wrote
    before = stored()
    gone = line.submit([*STEPS, step("c")], {"own.txt": "its own"}, name="gone", approve="auto")
    line.run()
    its_own = stored() - before

    freed = deleting.delete(gone)

    assert (stored(), freed.digests) == (before, its_own)
    assert freed.size > len("its own")
    assert verify_job(kept) == []
    deleting.delete(kept)
    assert stored() == set()


def test_a_job_is_not_deleted_under_its_agents_until_it_is_cancelled(line):
    job = line.submit(STEPS)
    claim = line.claim()
    work = line.work_of(claim)
    with pytest.raises(Refused, match="Cancel it first"):
        deleting.delete(job)

    steering.steer_job(job, "cancel", "owner")
    deleting.delete(job)

    assert not hand_in(claim.attempt.pk, work)
    assert (Job.objects.count(), stored()) == (0, set())


def test_a_submit_under_way_loses_no_file_to_a_delete(line, monkeypatch):
    freed, locked = [], submit.locked_by_name

    def delete_then_lock(name):
        freed.extend(deleting.free_blobs().digests)
        return locked(name)

    monkeypatch.setattr(submit, "locked_by_name", delete_then_lock)
    job = line.submit(STEPS, {"page.txt": "text"})

    assert store.source(job).tree["page.txt"].digest in freed
    assert set(freed) <= stored()


def test_a_hand_in_under_way_loses_no_file_to_a_delete(line, monkeypatch):
    job = line.submit([step("a")])
    claim, locked = line.claim(), deleting.locked
    wanted, unwanted = store.put(b"left by a deleted job"), store.put(b"and this too")
    looks = iter([lambda: None, lambda: line.finish(claim, {"a.txt": "left by a deleted job"})])

    def hand_in_then_lock():
        next(looks)()
        return locked()

    monkeypatch.setattr(deleting, "locked", hand_in_then_lock)

    assert deleting.free_blobs().digests == {unwanted}
    assert wanted in stored()
    assert verify_job(job) == []


def test_the_command_gives_the_space_back_and_leaves_the_users_folder(cli):
    def size():
        return sum(path.stat().st_size for path in cli.home.rglob("*") if path.is_file())

    cli.plan([step("a")], {"large.bin": b"x" * 12_000_000})
    cli.run()
    project, before = {path: path.read_bytes() for path in cli.project.iterdir()}, size()

    assert "Deleted job" in cli("delete", "job").stdout

    assert before - size() > 2 * 11_900_000  # in the database, and in the cache
    assert {path: path.read_bytes() for path in cli.project.iterdir()} == project
    assert "no job named" in cli("delete", "job", code=2).stderr


def test_an_attempt_whose_worker_is_gone_does_not_hold_up_a_delete(line, monkeypatch, settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path
    monkeypatch.setattr("coordination.actions.leases.GRACE", 0)
    job = line.submit(STEPS)
    line.claim()
    job.attempts.update(lease_until=job.created_at)
    maintenance.delete(job.name, yes=True)
    assert not Job.objects.exists()
