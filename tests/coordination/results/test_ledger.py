# ruff: noqa: E501  (the table of edits has one to a line)
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.db.models import F

from coordination.actions import answers, judging, steering
from coordination.errors import Refused
from coordination.models import Attempt, Batch, Blob, Check, Decision, Event, Job, Order, Sample, Step
from coordination.results.ledger.writing import write_ledger
from coordination.results.verify import verify_folder, verify_job
from coordination.rules.files import digest
from coordination.team import messages
from tests.support.line import Line
from tests.support.plans import step


@pytest.fixture
def job(line):
    """Approved, skipped, done and stuck orders, with a sample that was read."""
    steps = [step("page", 5), step("index", needs=["page"]), step("extra", needs=["page"])]
    line.submit(steps, {"notes.md": "Hello\n"}, attempts=1)
    line.run(failing=["page/5"], cost=0.1)
    judging.judge(Sample.objects.first().attempt_id, "fine", "ana")
    line.answer("failure", "skip")
    line.answer("accept", note="Keep it short.")
    line.run(failing=["extra"])
    messages.send(line.job, "index", "Link every page.", "ana")
    return line.job


@pytest.fixture
def ledger(job, tmp_path):
    write_ledger(job, tmp_path / "ledger")
    return tmp_path / "ledger"


def sound(line, folder):
    write_ledger(line.job, folder)
    return verify_job(line.job) == verify_folder(folder) == []


def one(ledger, pattern):
    (path,) = ledger.glob(pattern)
    return path


def test_a_ledger_holds_the_job_as_plain_files(job, ledger, django_assert_num_queries):
    attempt = one(ledger, "orders/*-page-1/attempt-1")
    assert (attempt / "files/page/1.txt").read_text() == "page/1\n"
    assert "Do page." in (attempt / "brief.md").read_text()
    assert (ledger / "source/files/notes.md").read_text() == "Hello\n"
    page = (ledger / "README.md").read_text()
    assert "| 1 | page | 4 done, 1 skipped |" in page
    assert "-extra/): stuck" in page
    assert verify_job(job) == []
    with django_assert_num_queries(0):
        assert verify_folder(ledger) == []


def test_a_job_verifies_at_every_moment_of_its_life(line, tmp_path):
    steps = [
        step("page", 6, pilot=2),
        {"id": "log", "each": {"n": {"range": 3}}, "task": "Add {{ n }}.", "writes": ["log.txt"]},
        step("send", needs=["page"], confirm=True),
    ]
    keys = {"wave_checks": [{"run": "true"}], "slots": 3}

    def work():
        while claims := list(iter(line.claim, None)):
            for claim in claims:
                assert verify_job(line.job) == []
                line.finish(claim, cost=0.07)
        assert verify_job(line.job) == []

    line.submit(steps, **keys)
    work()
    line.answer("pilot", "redo", "Shorter.")
    work()
    line.answer("pilot")
    work()
    judging.judge(Sample.objects.last().attempt_id, "defect", "ana", "Wrong.")
    work()
    for changed in (steps, [step("page", 7, task="Other."), *steps[1:]], steps):
        line.submit(changed, agreed=True, **keys)
        work()
        while items := line.items():
            answers.answer(items[0].pk, "later", "ana")
            assert verify_job(line.job) == []
            answers.answer(items[0].pk, "yes", "ana")
            work()
    assert line.state() == "finished"
    steering.steer_orders(line.job, [line.order("page/1")], "retry", "ana")
    line.claim()
    steering.steer_job(line.job, "pause", "ana")
    steering.steer_job(line.job, "cancel", "ana")
    assert sound(line, tmp_path / "ledger")


def test_a_job_verifies_while_another_thread_works_on_it(transactional_db, tmp_path):
    def work():
        line.run()
        connection.close()

    line = Line(tmp_path)
    job, seen = line.submit([step("page", 40)]), set()
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            assert verify_job(job) == []
            seen.add(line.job.seq)
        working.result()
    assert len(seen) > 1


def test_reviews_and_readings_verify_also_when_they_are_cut_short(line, tmp_path):
    def files(order):
        verdict = "defect" if order.key == "review:page/1" and order.subject.number == 1 else "fine"
        return order.subject_id and {order.writes[0]: json.dumps({"verdict": verdict, "note": "Hm."})}

    steps = [step("page", 3, review={"agent": "script"})]
    line.submit(steps, sample={"reviewer": "script"})
    line.finish(line.claim())
    line.submit([steps[0] | {"task": "Other."}], sample={"reviewer": "script"}, agreed=True)
    assert Order.objects.get(key="review:page/1").status == "superseded"
    line.run(files=files)
    assert {sample.model_verdict for sample in Sample.objects.all()} == {"fine"}
    assert sound(line, tmp_path / "ledger")


def attempts(key):
    return Attempt.objects.filter(order__key=key)


def rechecks(key):
    return Check.objects.filter(attempt__order__key=key, kind="re-check")


def forge_a_pass():
    attempts("extra").update(outcome="done")
    attempt = attempts("extra").get()
    attempt.checks.create(
        kind="re-check", passed=True, output=attempt.output, order_digest=attempt.order.digest
    )
    Order.objects.filter(key="extra").update(status="done")


def forge_an_approval():
    attempts("index").update(approval=Decision.objects.last())
    Order.objects.filter(key="index").update(approved=True)


def cut_the_chain_and_its_end():
    last = Event.objects.filter(kind="attempt.started").last()
    Event.objects.filter(seq__gt=last.seq).delete()
    Job.objects.update(seq=last.seq, head=last.hash)


IN_THE_DATABASE = {
    "Changed: page/1.txt in the output of attempt 1 of page/1": lambda: Blob.objects.filter(pk=digest(b"page/1\n")).update(data=b"x"),
    "Missing: page/1.txt in the output": lambda: Blob.objects.filter(pk=digest(b"page/1\n")).delete(),
    "Missing: the output of attempt 1 of index": lambda: Blob.objects.filter(pk=attempts("index").get().output).delete(),
    "Attempt 1 of page/1 was changed: output": lambda: attempts("page/1").update(output=attempts("page/2").get().output),
    "The re-check of attempt 1 of page/2 is missing": lambda: rechecks("page/2").delete(),
    "The re-check of attempt 1 of page/2 was changed": lambda: rechecks("page/2").update(reason="Fine."),
    "The re-check of attempt 1 of extra was added": forge_a_pass,
    "Attempt 1 of index was changed: approval": forge_an_approval,
    "The bases of attempt 1 of extra": lambda: attempts("extra").update(bases=[]),
    "The order extra is marked done, but its evidence says stuck": lambda: Order.objects.filter(key="extra").update(status="done"),
    "The order index is marked approved": lambda: Order.objects.filter(key="index").update(approved=True),
    "The order index was changed in its terms": lambda: Order.objects.filter(key="index").update(task="Other."),
    "The order index is marked as confirmed": lambda: Order.objects.filter(key="index").update(confirmed=True),
    "The order index is missing": lambda: Order.objects.filter(key="index").delete(),
    "The step extra is not as the plan has it": lambda: Step.objects.filter(name="extra").update(attempts=9),
    "actor is 'eve', and the events say 'owner'": lambda: Decision.objects.update(actor="eve"),
    "was added: no event tells of it": lambda: Decision.objects.create(job=Job.objects.get(), answer="accept"),
    "is not the one that its seed draws": lambda: Sample.objects.first().delete(),
    "verdict is 'fine', and the events say ''": lambda: Sample.objects.update(verdict="fine"),
    "seed is 'lucky'": lambda: Batch.objects.update(seed="lucky"),
    "Event 4 (attempt.ended) was changed": lambda: Event.objects.filter(seq=4).update(actor="eve"),
    "Event 4 is missing": lambda: Event.objects.filter(seq=4).delete(),
    "The chain is cut short": lambda: Event.objects.last().delete(),
    "the events say 'running'": cut_the_chain_and_its_end,
    "was added: the chain ends at": lambda: Job.objects.update(seq=F("seq") - 1),
    "but its attempts cost $0.5": lambda: Job.objects.update(spent=0),
}  # fmt: skip


def test_an_edit_to_the_database_is_named_there_and_in_its_ledger(job, tmp_path, subtests):
    for number, (named, edit) in enumerate(IN_THE_DATABASE.items()):
        with subtests.test(named), transaction.atomic():
            edit()
            faults = verify_job(job)
            assert named in "\n".join(faults)
            write_ledger(job, tmp_path / f"ledger-{number}")
            assert sorted(verify_folder(tmp_path / f"ledger-{number}")) == sorted(faults)
            transaction.set_rollback(True)


def test_every_file_of_a_ledger_is_missed_and_any_damage_to_it_is_named(ledger):
    for path in [path for path in ledger.rglob("*") if path.is_file() and "-page-" not in str(path)]:
        place, data = str(path.relative_to(ledger)), path.read_bytes()
        path.write_bytes(data + b"x")
        assert place in "\n".join(verify_folder(ledger))
        path.unlink()
        assert verify_folder(ledger), place
        path.write_bytes(data)
    assert verify_folder(ledger) == []


def test_every_field_of_the_evidence_in_a_folder_is_held_against_the_events(ledger):
    attempt = one(ledger, "orders/*-index/attempt-1")
    lines = [
        ledger / f"{name}.jsonl" for name in ("events", "decisions", "samples", "batches", "items", "notes")
    ]
    for path in [attempt / "attempt.json", attempt / "checks.json", *lines]:
        text = path.read_text()
        rows = list(map(json.loads, text.splitlines())) if path in lines else json.loads(text)
        row = rows[0] if isinstance(rows, list) else rows
        for name, value in dict(row).items():
            other = {str: "x", int: 99, float: 9.0, bool: not value, dict: {}, list: ["x"], type(None): 99}
            row[name] = other[type(value)]
            path.write_text("\n".join(map(json.dumps, rows if path in lines else [rows])))
            assert verify_folder(ledger), (path.name, name)
            row[name] = value
        path.write_text(text)


def test_an_added_file_or_a_link_is_named(ledger):
    files = one(ledger, "orders/*-index/attempt-1/files")
    (files / "more.txt").write_text("More")
    shutil.move(files / "index.txt", ledger.parent)
    (files / "index.txt").symlink_to(ledger.parent / "index.txt")
    place = files.relative_to(ledger)
    assert verify_folder(ledger) == [
        f"Not a plain file: {place}/index.txt.",
        f"Missing: index.txt in the output of attempt 1 of index ({place}/index.txt).",
        f"Added: {place}/more.txt.",
    ]


def test_awkward_ids_and_paths_stay_distinct_and_inside_the_folder(line, tmp_path):
    values = [
        "a",
        "A",
        "../../up",
        "日本語",
        "한국어",
        "é",
        "e\u0301",
        "x" * 400 + "1",
        "x" * 400 + "2",
        "a b",
        "a\u2028b",
    ]
    paths = ["o/a.txt", "o/A.txt", "o/D/1", "o/d/2", "o/output.json", "o/" + "/".join(["y" * 200] * 9)]
    line.submit([{"id": "s", "each": {"v": values}, "task": "{{ v }}", "writes": ["o/**"]}])
    line.run(files=lambda order: {path: f"{order.key} {path}" for path in paths})
    before = set(tmp_path.iterdir())
    folder = tmp_path / "ledger"
    assert sound(line, folder)
    assert set(tmp_path.iterdir()) == before | {folder}
    found = list(folder.rglob("*"))
    assert len({str(path).casefold() for path in found}) == len(found)
    texts = {path.read_text() for path in found if path.is_file()}
    assert {f"s/{value} {path}" for value in values for path in paths} <= texts


def test_a_ledger_replaces_only_an_untouched_ledger_of_its_own_job(line, job, ledger):
    (ledger / ".git").mkdir()
    line.answer("accept")
    assert sound(line, ledger)
    assert (ledger / ".git").is_dir()
    with pytest.raises(Refused, match="not a ledger"):
        write_ledger(job, line.folder)
    with pytest.raises(Refused, match="another job"):
        write_ledger(line.submit([step("a")], name="other"), ledger)
    (ledger / "mine.txt").write_text("Mine")
    with pytest.raises(Refused, match=r"Added: mine\.txt"):
        write_ledger(job, ledger)
    assert (ledger / "mine.txt").read_text() == "Mine"
