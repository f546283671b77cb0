"""Links on their way from a source, through an agent and a person, to each kind of export."""

import io
import os
import stat
import zipfile

import pytest

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.results.branches import export_branch
from coordination.results.disk import LEADS_OUT
from coordination.results.exports import export
from coordination.results.ledger.folders import Reader
from coordination.results.ledger.writing import write_ledger
from coordination.rules import spellings
from dashboard import uploads
from dashboard.pages import downloads, pending_uploads
from tests.support.work import committed, git, linked
from workers.manual.checkout import hand_in, take

GIT = {"source": {"git": ".", "exclude": ["keys"]}, "attempts": 1}


@pytest.fixture
def repo(line):
    linked(line.folder, {"latest": "v1", "readme": "v1/a.txt", "out/up": "..", "away": "../elsewhere"})
    committed(line.folder, {"v1/a.txt": "one", "v2/a.txt": "two", "old/a.txt": "old", "keys/id": "Key"})
    return line.folder


def test_an_agents_links_reach_every_export(line, repo, work, tmp_path, rf):
    command = """set -e; test -z "$(git status -s)"; test "$(cat latest/a.txt)" = one
        ln -sfn v2 latest; rm -r old; ln -s v2 old; rm readme; echo own > readme; ln -s latest/a.txt new"""
    checks = [{"contains": ["two"], "file": "new"}, {"run": "test -L old && grep two new"}]
    steps = [{"id": "all", "writes": ["**"], "checks": checks}]
    line.submit(steps, command=command, **GIT)
    assert work()["all"].reason == ""
    line.answer("accept")
    links = {"latest": "v2", "old": "v2", "new": "latest/a.txt"}

    assert export_branch(line.job, "result", "owner").left == {}
    assert export(line.job, repo, "owner").left == {}
    again = export(line.job, repo, "owner")
    assert (again.written, again.deleted, again.left) == ([], [], {})
    assert {path: os.readlink(repo / path) for path in links} == links
    assert ((repo / "readme").read_text(), (repo / "v1/a.txt").read_text()) == ("own\n", "one")
    git(repo, "add", "--", *links, "readme")
    assert git(repo, "diff", "--cached", "result") == ""

    git(repo, "commit", "-m", "Merge")
    line.submit(steps, command=command, **GIT)
    assert line.state() == "finished"

    with zipfile.ZipFile(io.BytesIO(b"".join(downloads.results(rf.get("/"), line.name)))) as archive:
        zipped = [entry for entry in archive.infolist() if stat.S_ISLNK(entry.external_attr >> 16)]
        assert {entry.filename: archive.read(entry).decode() for entry in zipped} == links
    write_ledger(line.job, tmp_path / "ledger")
    assert Reader(tmp_path / "ledger").verify() == []


def test_no_link_leads_out_or_lets_an_order_out_of_its_cell(line, repo, work):
    cases = {
        "ln -s ../.. out/x": "leads out of the source",
        "ln -s up/.. out/x": "'..' after a name",
        "ln -s $PWD/v1 out/x": "is absolute",
        "ln -s x out/x": "in a circle",
        "ln -s up/keys/id out/x": "a private file",
        "ln -s ../.env out/x": "a private file",
        "ln -s ../.git/config out/x": "inside .git",
        "echo x > out/up/v1/a.txt": "outside its cell:\n- v1/a.txt",
    }
    steps = [{"id": "try", "each": {"do": list(cases)}, "task": "{{ do }}", "writes": ["out/"]}]
    line.submit(steps, command='eval "$WAVECARD_VAR_DO"', **GIT)
    attempts = {attempt.order.task: attempt for attempt in work().values()}
    for command, why in cases.items():
        assert why in attempts[command].reason
        assert not store.output(attempts[command].output).changes


def test_a_check_script_is_guarded_behind_its_link(line, work):
    linked(line.folder, {"check.sh": "tools/real.sh"})
    steps = [{"id": "all", "writes": ["**"], "checks": [{"run": "sh check.sh"}]}]
    line.submit(steps, {"tools/real.sh": "false"}, command="echo true > check.sh", attempts=1)
    assert work()["all"].cause == "Changed a file that its checks use"


def test_links_are_taken_and_handed_in_and_none_is_exported_that_would_lead_out(line, repo, tmp_path):
    line.submit([{"id": "all", "writes": ["**"]}], **GIT)
    take(line.order("all"), desk := tmp_path / "desk")
    assert os.readlink(desk / "latest") == "v1"
    (desk / "old/a.txt").unlink()
    (desk / "old").rmdir()
    linked(desk, {"old": "v2", "far": "away/x"})
    attempt, _ = hand_in(desk, "ana")
    changes = {change.path: change.link for change in store.output(attempt.output).changes}
    assert changes == {"old": "v2", "old/a.txt": "", "far": "away/x"}
    assert export_branch(line.job, "result", "owner", unapproved=True).left == {"far": LEADS_OUT}
    assert export(line.job, repo, "owner", unapproved=True).left == {"far": LEADS_OUT}


PLAN = "name: up\nagents: {a: {command: w}}\nsteps: [{id: s, task: Do., reads: [in], writes: [out]}]"


def zipped(links):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("data/a.txt", "A")
        for path, target in links.items():
            (entry := zipfile.ZipInfo(path)).external_attr = stat.S_IFLNK << 16
            archive.writestr(entry, target)
    return pending_uploads.fetch(pending_uploads.keep(pending_uploads.unzip(stream)))


def test_a_zips_links_are_kept_if_they_stay_inside(db, settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path
    upload = uploads.prepare(PLAN, zipped({"in": "data/a.txt", "away": "../x"}), "up")
    assert upload.warnings == ["Symbolic links are left out: 'away' (it leads out of the source)."]
    job, _ = uploads.start(upload, "owner", agreed=True)
    assert os.readlink(f"{job.origin}/in") == store.source(job).tree["in"].link == "data/a.txt"
    assert not uploads.prepare(PLAN, uploads.Target.named("up").files(), "up").changes(job)
    with pytest.raises(BadInput, match="'here/up' clashes"):
        uploads.prepare(PLAN, zipped({"here": ".", "here/up": ".."}), "up")


def test_names_that_differ_only_in_case_are_named_where_the_disk_takes_them_for_one(
    line, work, tmp_path, monkeypatch
):
    (tmp_path / "probe").touch()
    if (tmp_path / "PROBE").exists():
        pytest.skip("This disk cannot hold the source.")
    files, steps = {"Docs/a.md": "", "docs/b.md": ""}, [{"id": "s", "writes": ["out"]}]
    line.submit(steps, files, command="false", attempts=1)
    monkeypatch.setattr(spellings, "ignores_case", lambda folder: True)
    said = "'Docs' and 'docs' differ only in case, and this disk cannot hold both. Rename or exclude"
    with pytest.raises(Refused, match=said):
        take(line.order("s"), tmp_path / "desk")
    assert said in work()["s"].reason
    with pytest.raises(Refused, match=said):
        line.submit(steps, files)
