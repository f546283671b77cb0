import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import coordination
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import BadInput, Refused
from coordination.maintenance import backups
from coordination.results.verify import verify_job
from dashboard.cli.commands import maintenance
from tests.support.plans import step
from tests.support.team import Team

pytestmark = pytest.mark.timeout(600)

NEXT_VERSION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("coordination", "{last}")]
    operations = [migrations.AddField("Job", "colour", models.TextField(null=True))]
"""


def test_an_events_numbers_hash_alike_on_both_databases(line):
    job = line.submit([step("a")])
    with locked():
        record_event(job, "noted", numbers=[1.5e25, -0.0, 1e-7, 2.0])

    assert verify_job(line.job) == []


def events(cli, **env):
    return [json.loads(line) for line in cli("log", "job", "--json", **env).stdout.splitlines()]


def test_a_job_goes_from_sqlite_to_postgres_and_back_and_on_from_its_card(team, tmp_path, migrated_home):
    cli, first, second = team.cli, tmp_path / "first", tmp_path / "second"
    embedded = {"WAVECARD_DATABASE_URL": "", "WAVECARD_BROKER_URL": ""}
    command = 'cat page.bin > "$WAVECARD_OUTPUT"; wavecard tool cost 0.25'
    cli.plan([step("a", 2), step("b", needs=["a"]), step("c", needs=["b"])], {"page.bin": "å\0"}, command)
    cli.run(**embedded)
    history = events(cli, **embedded)
    cli("backup", first, **embedded)
    assert first.stat().st_mode & 0o777 == 0o600

    cli("restore", first)
    assert events(cli) == history
    team.worker()
    cli.answer("accept")
    cli.run()
    cli("backup", second)
    assert "overwrites nothing" in cli("restore", first, code=1).stderr

    cli.env |= embedded | {"WAVECARD_HOME": str(shutil.copytree(migrated_home, tmp_path / "new"))}
    cli("restore", second)
    cli.answer("accept")
    cli.run()
    cli("verify", "job")
    assert cli.exported("--unapproved") == dict.fromkeys(["a/1.txt", "a/2.txt", "b.txt", "c.txt"], "å\0")
    assert cli.json("status", "job")["spent"] == 1


def test_a_backup_that_is_damaged_or_foreign_or_newer_restores_nothing(transactional_db, line, tmp_path):
    job = line.submit([step("a")], {"page.txt": "text"})
    good = backups.back_up(tmp_path)
    with pytest.raises(Refused, match="overwrites nothing"):
        backups.back_up(good)
    job.delete()

    def changed(statement):
        with closing(sqlite3.connect(shutil.copy(good, tmp_path / "bad"))) as file, file:
            file.execute(statement)
        return (tmp_path / "bad").read_bytes()

    whole = good.read_bytes()
    for data, cause in [
        (b"", "not a backup"),
        (b"text" * 1000, "not a backup"),
        (whole[: len(whole) // 2], "damaged"),
        (changed("UPDATE coordination_blob SET data = x'00' WHERE size = 4"), "has other contents"),
        (
            changed("INSERT INTO django_migrations VALUES (999, 'coordination', '0999', '2030-01-01')"),
            "newer",
        ),
    ]:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(Refused, match=cause):
            backups.restore(tmp_path / "bad")
    with pytest.raises(BadInput, match="no file"):
        backups.restore(tmp_path / "absent")

    backups.restore(good)
    assert line.run() == ["a"]


@pytest.fixture
def next_version(tmp_path):
    """The environment of a Wavecard that has one more migration."""
    folder = (
        shutil.copytree(Path(coordination.__file__).parent, tmp_path / "next/coordination") / "migrations"
    )
    last = max(path.stem for path in folder.glob("0*.py"))
    (folder / "0999_colour.py").write_text(NEXT_VERSION.format(last=last))
    return {"PYTHONPATH": str(tmp_path / "next")}


@pytest.mark.parametrize("stack", ["embedded", "team"])
def test_an_upgrade_backs_up_first_and_the_earlier_version_is_then_refused(
    request, stack, cli, next_version, tmp_path, migrated_home
):
    team = request.getfixturevalue("team") if stack == "team" else Team(cli)
    cli.plan([step("a")])
    cli("submit", "plan.json")
    team.sql(
        "INSERT INTO coordination_worker (name, host, pid, version, slots, sandboxed, lacks, hold_up, "
        "started_at, alive_until) VALUES ('old', 'box', 1, '', 1, true, '{}', '', '2020-01-01', '2999-01-01')"
    )
    assert "are running: old" in cli("status", code=1, **next_version).stderr
    team.sql("DELETE FROM coordination_worker")

    both = [cli.start("status", **next_version) for _ in range(2)]

    assert [each.wait() for each in both] == [0, 0]
    assert team.sql("SELECT name, colour FROM coordination_job") == [("job", None)]
    assert "newer version" in cli("status", code=1).stderr
    (backup,) = (cli.home / "backups").iterdir()
    for number, version in enumerate([{}, next_version]):  # going back, and going forward once more
        home = shutil.copytree(migrated_home, tmp_path / f"home-{number}")
        restored = cli("restore", backup, WAVECARD_HOME=str(home), WAVECARD_DATABASE_URL="", **version)
        assert restored.stdout == "Restored 1 job.\n"


def test_a_folder_that_is_missing_does_not_become_the_backups_file(tmp_path):
    with pytest.raises(BadInput, match="There is no folder"):
        maintenance.backup(f"{tmp_path}/backups/")
