from tests.dashboard.cli.test_safety import sandboxed
from tests.support.plans import step, write_plan

READ = 'cat "$WAVECARD_MOUNT_OWN"/a "$WAVECARD_MOUNT_OWN"/.env "$WAVECARD_MOUNT_OTHER"/a > a.txt || true'


@sandboxed
def test_an_uploaded_job_reads_its_own_mounted_files_and_no_other_jobs(cli):
    files = {"data/a": "Its own", "data/.env": "KEY=1", "../other/a": "Another job's"}
    mounts = {"own": "data", "other": "../other"}
    plan = write_plan(cli.home / "uploads/job", [step("a")], files, READ, mounts=mounts, approve="auto")
    cli("run", plan, "--until-idle", "--port", 0)

    assert cli.exported() == {"a.txt": "Its own"}
