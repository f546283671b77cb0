import pytest

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.results.ledger.writing import write_ledger
from coordination.results.verify import verify_job
from tests.support.plans import step
from tests.support.work import files_in
from workers.manual.checkout import hand_in, take

PAGE = step("page", checks=[{"run": "grep -q good page.txt || { echo 'Not good yet'; exit 1; }"}])
QUEUE = {"id": "log", "each": {"n": {"range": 2}}, "task": "Add {{ n }}.", "writes": ["log.txt"]}


@pytest.fixture
def desk(tmp_path):
    return tmp_path / "desk"


@pytest.fixture
def stuck(line, desk):
    line.submit([PAGE], {"notes.md": "Notes\n"}, attempts=1)
    line.run(failing=["page"])
    take(line.order("page"), desk)


def test_a_take_has_the_files_the_draft_and_the_brief_and_a_hand_in_names_its_author(line, desk, stuck):
    files = files_in(desk)
    assert sorted(files) == [".wavecard-take/brief.md", ".wavecard-take/take.json", "notes.md", "page.txt"]
    assert files["page.txt"] == b"page\n"
    assert b"Too short in page" in files[".wavecard-take/brief.md"]
    for litter in ("page.txt~", "._page.txt", "Thumbs.db", "desktop.ini", "page.txt:Zone.Identifier"):
        (desk / litter).write_text("Left by an editor or a file manager")
    for text in ("good", "very good"):
        (desk / "page.txt").write_text(text)
        attempt, _ = hand_in(desk, "ana")
    (change,) = store.output(attempt.output).changes
    assert (store.read(change.after), attempt.author) == (b"very good", "ana")
    assert (line.statuses(), line.approved(), line.item().kind) == ({"page": "done"}, [], "accept")
    assert verify_job(line.job) == []


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda desk: (desk / "page.txt").write_text("bad"), "Not good yet"),
        (lambda desk: (desk / "notes.md").unlink(), "outside the order's cell: notes.md"),
        (lambda desk: (desk / "link").symlink_to("page.txt"), "cell: link"),
        (lambda desk: (desk / ".wavecard-take/take.json").write_text("{}"), "missing or damaged"),
    ],
)
def test_work_that_fails_changes_nothing_and_says_why(line, desk, stuck, spoil, why):
    (desk / "page.txt").write_text("good")
    spoil(desk)
    seq, files = line.job.seq, files_in(desk)
    with pytest.raises(Refused, match=why):
        hand_in(desk, "ana")
    assert (line.job.seq, files_in(desk)) == (seq, files)


def test_new_deleted_and_executable_files_are_handed_in_against_the_snapshot_of_the_take(line, desk):
    steps = [{"id": "tools", "writes": ["bin/*"]}]
    line.submit(steps, {"bin/old": "Old", "notes.md": "One"})
    take(line.order("tools"), desk)
    line.submit(steps, {"notes.md": "Two"})
    (desk / "bin/old").rename(desk / "bin/new")
    (desk / "bin/new").chmod(0o755)
    changes = store.output(hand_in(desk, "ana")[0].output).changes
    assert [(c.path, bool(c.after), c.executable) for c in changes] == [
        ("bin/new", True, True),
        ("bin/old", False, False),
    ]


def test_a_stale_take_ends_as_a_conflict_and_a_new_take_has_both_sides(line, desk):
    line.submit([QUEUE])
    line.run()
    for name, key in {"first": "log/1", "second": "log/2"}.items():
        take(line.order(key), desk / name)
        (desk / name / "log.txt").write_text(name)
    hand_in(desk / "first", "ana")
    assert hand_in(desk / "second", "ben")[0].outcome == "conflict"
    assert line.item("conflict").orders == ["log/2"]
    assert verify_job(line.job) == []
    assert take(line.order("log/2"), desk / "merge").aside == ["log.txt"]
    assert (desk / "merge/log.txt").read_text() == "first"
    assert (desk / "merge/.wavecard-take/draft/log.txt").read_text() == "second"


def test_a_take_does_not_replace_what_another_person_handed_in_since(line, desk, stuck, tmp_path):
    take(line.order("page"), other := tmp_path / "other")
    for folder in (desk, other):
        (folder / "page.txt").write_text(f"good {folder}")
    hand_in(other, "ben")
    with pytest.raises(Refused, match="ben handed in page after"):
        hand_in(desk, "ana")


def test_a_used_folder_a_waiting_order_and_a_superseded_one_are_refused(line, desk, stuck):
    with pytest.raises(Refused, match="is not empty"):
        take(line.order("page"), desk)
    with pytest.raises(BadInput, match="did not come from"):
        hand_in(line.folder, "ana")
    line.submit([PAGE | {"task": "Other."}, step("next", needs=["page"])], agreed=True)
    with pytest.raises(Refused, match="superseded"):
        hand_in(desk, "ana")
    with pytest.raises(Refused, match="waits for"):
        take(line.order("next"), desk / "next")


def test_a_take_or_a_ledger_inside_the_source_is_no_part_of_it(line):
    source = line.submit([PAGE], {"notes.md": "Notes"}).source
    take(line.order("page"), line.folder / "desk")
    write_ledger(line.job, line.folder / "ledger")
    assert line.submit([PAGE]).source == source
