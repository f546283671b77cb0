import base64
import json

import pytest

from coordination.errors import Refused
from coordination.rules.outcomes import Outcome
from tests.model_server import Call, Fail, in_turn
from tests.support.documents import SCAN, docx, image, pdf
from tests.workers.agents.test_model import each_api
from workers import agents
from workers.agents.model import views
from workers.agents.model.files import Files

pytestmark = pytest.mark.slow

MIXED = pdf("Total 12.50", SCAN)
GERMAN = "Grüße aus Köln\r\nund aus München\r\nfür Sie\r\n"
HTML = b"<style>p {top: 0}</style><h1>Title</h1>"


@pytest.fixture
def sent(talk):
    """Has a model read files, and returns its last request as JSON."""

    def run(files, api="chat", replies=True, **spec):
        reads = [] if replies else [Call("read_file", {"path": path}) for path in files]
        assignment, requests = talk(
            in_turn(*reads), api, reads=list(files), tools=[] if replies else None, **spec
        )
        for path, data in files.items():
            (assignment.bench / path).write_bytes(data)
        assert (agents.run(assignment), assignment.unread) == (None, [])
        return json.dumps(requests[-1].body, ensure_ascii=False)

    return run


def encoded(data):
    return base64.b64encode(data).decode()


@each_api
@pytest.mark.parametrize("replies", [True, False])
def test_each_input_goes_in_a_form_that_the_provider_takes(sent, api, replies):
    files = {"a.pdf": MIXED, "b.png": image(), "c.docx": docx("Dvořák"), "d.txt": GERMAN.encode("cp1252")}
    body = sent(files, api, replies)
    whole = api != "chat"
    assert (body.count(encoded(MIXED)), body.count("image/jpeg")) == ((1, 0) if whole else (0, 1))
    assert ("Total 12.50" in body, body.count(encoded(image()))) == (not whole, 1)
    assert "Dvořák" in body
    assert "Köln\\nund" in body


def test_a_plan_can_ask_for_text(sent):
    body = sent({"a.pdf": pdf("Total"), "b.html": HTML}, "anthropic", as_text=["pdf", "html"])
    assert [each in body for each in ("Total", "# Title", "application/pdf", "top: 0")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("spec", [{}, {"as_text": ["html"], "writes": ["b.html"]}])
def test_html_stays_html_unless_asked_and_when_it_is_to_be_edited(sent, spec):
    assert HTML.decode() in sent({"b.html": HTML}, **spec)


def test_a_pdf_that_does_not_fit_into_the_request_goes_as_text(sent):
    first, second = pdf(*["First"] * 60), pdf(*["Second"] * 60)
    body = sent({"a.pdf": first, "b.pdf": second}, "anthropic")
    assert (encoded(first) in body, encoded(second) in body, body.count("Second")) == (True, False, 60)


def test_a_model_that_cannot_see_is_no_outage(talk):
    assignment, _ = talk(lambda request: Fail(500, "image input is not supported"), tools=[], reads=["a.png"])
    (assignment.bench / "a.png").write_bytes(image())
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause) == (Outcome.FAILED, "The model cannot look at images")


@pytest.fixture
def bench(assign):
    assignment = assign(model="openai:tiny", writes=["*"])
    return Files(assignment), assignment.bench


def test_no_more_pages_are_attached_than_a_request_holds(bench, monkeypatch):
    files, folder = bench
    monkeypatch.setattr(views, "PAGES", 3)
    (folder / "a.pdf").write_bytes(pdf(SCAN, SCAN))
    files.read_file("a.pdf")
    with pytest.raises(Refused, match="makes 4 pages"):
        files.read_file("a.pdf")
    assert files.attachments()[::2] == ["Attached: a.pdf, page 1", "Attached: a.pdf, page 2"]


def test_a_text_never_replaces_a_document(bench):
    files, folder = bench
    (folder / "a.docx").write_bytes(data := docx("Old"))
    for change in (
        lambda: files.write_file("a.docx", "New"),
        lambda: files.edit_file("a.docx", "Old", "New"),
    ):
        with pytest.raises(Refused):
            change()
    assert (folder / "a.docx").read_bytes() == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_over_two_lines_keeps_the_files_form(bench, encoding, end):
    files, folder = bench
    (folder / "a.txt").write_bytes(GERMAN.encode(encoding))
    files.edit_file("a.txt", f"Köln{end}und", f"Düren,{end}Bonn{end}und")
    assert (folder / "a.txt").read_bytes() == GERMAN.replace("Köln", "Düren,\r\nBonn").encode(encoding)


def test_a_character_that_the_encoding_lacks_is_refused_until_the_file_is_made_anew(bench):
    files, folder = bench
    (folder / "a.txt").write_bytes(GERMAN.encode("cp1252"))
    with pytest.raises(Refused, match=r"has no '京' \(line 2\)"):
        files.edit_file("a.txt", "München", "京都")
    assert (folder / "a.txt").read_bytes() == GERMAN.encode("cp1252")
    files.delete_file("a.txt")
    files.write_file("a.txt", "京都\n")
    assert (folder / "a.txt").read_bytes() == "京都\n".encode()


def test_a_reply_is_saved_in_the_files_form(talk):
    assignment, _ = talk(lambda request: "Schöne\nGrüße\n", tools=[])
    (assignment.bench / "out.txt").write_bytes(GERMAN.encode("cp1252"))
    assert agents.run(assignment) is None
    assert (assignment.bench / "out.txt").read_bytes() == "Schöne\r\nGrüße\r\n".encode("cp1252")
