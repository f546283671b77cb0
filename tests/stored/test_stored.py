"""What each release stored must open, whole, in this one."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/reports.json"))

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def unpack(release, cli, file):
    """The job is told that its folder has moved, or its plan would be refused as another job's."""
    shutil.unpack_archive(release / "project.zip", cli.project)
    file.write_bytes(gzip.decompress((release / "wavecard.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE coordination_job SET origin = ?", [str(cli.project.resolve())])


def known(found, stored):
    """Without the keys that later versions have added."""
    if isinstance(stored, dict):
        return {key: known(found[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [known(*pair) for pair in zip(found, stored, strict=True)]
    return found


def assert_whole(release, cli):
    for name, stored in json.loads((release / "reports.json").read_text()).items():
        assert known(cli.json(name, "job"), stored) == stored
    assert cli.json("verify", "job") == {"ok": True, "faults": []}
    assert cli.json("record", "job", "style") == {"version": 2, "data": {"tone": "plain"}}
    assert "Keep it short." in cli("lesson", "list").stdout
    assert "editor" in cli("user", "list").stdout


def test_there_is_a_stored_release():
    assert RELEASES


@each_release
def test_its_home_opens_and_its_job_goes_on_with_nothing_redone(release, cli):
    for file in cli.home.glob("wavecard.sqlite3*"):
        file.unlink()
    unpack(release, cli, cli.home / "wavecard.sqlite3")
    assert_whole(release, cli)

    plan = json.loads((cli.project / "plan.json").read_text())
    plan["steps"][1]["checks"].append({"absent": ["As an AI"]})
    (cli.project / "plan.json").write_text(json.dumps(plan))
    assert "2 still pass; 0 fail." in cli.run().stdout
    found = cli.json("outputs", "job", "--search", "OK PAGE")["outputs"]
    assert [(each["id"], each["approved"], each["flags"]) for each in found] == [
        ("page/1", True, []),
        ("page/3", True, []),
    ]

    cli.answer("failure", "yes", "--note", "Use a colour")
    for _ in ("page/2", "index"):
        cli.run()
        cli.answer("accept")

    keys = ["terms", "page/1", "page/2", "page/3", "index"]
    files = {path: text for path, text in cli.exported().items() if not path.startswith("summary/")}
    assert files == {f"{key}.txt": f"ok {key} å\n" for key in keys}
    assert cli.json("status", "job")["spent"] == 7 * 0.25
    cli("verify", "job")


@each_release
def test_its_backup_restores_into_postgresql(release, team, tmp_path):
    unpack(release, team.cli, tmp_path / "backup")
    team.cli("restore", tmp_path / "backup")

    assert_whole(release, team.cli)
    ((dearest,),) = team.sql("SELECT dearest_by_agent FROM coordination_step WHERE name = 'terms'")
    assert list(dearest.values()) == [0.25]  # a migration fills it in, in the backup's own rows


@each_release
def test_its_ledger_verifies(release, cli, tmp_path):
    shutil.unpack_archive(release / "ledger.zip", tmp_path / "ledger")

    assert cli.json("verify", tmp_path / "ledger") == {"ok": True, "faults": []}
