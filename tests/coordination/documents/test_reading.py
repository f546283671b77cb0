from io import BytesIO

import pytest
from PIL import ExifTags, Image

from coordination import documents
from coordination.screening import Case, measure, screen
from tests.support.documents import SCAN, archive, docx, image, line, pdf, xlsx

pytestmark = pytest.mark.slow


def drawn(path, data, page=0):
    return Image.open(BytesIO(documents.picture(path, data, page)))


def test_a_pdf_says_which_pages_must_be_looked_at():
    transcribed = " ".join([SCAN, *(line(f"{word} " * 15) for word in ("some", "more", "words"))])
    data = pdf("Total 12.50", SCAN, f"{SCAN} {line('Received')}", transcribed, "")
    pages = documents.read("a.pdf", data).pages
    assert [page.scanned for page in pages] == [False, True, True, False, False]
    assert [page.text for page in pages[:3]] == ["Total 12.50", "", "Received"]
    assert [drawn("a.pdf", data, page).convert("L").getpixel((9, 9)) for page in (0, 1)] == [255, 64]


def test_what_was_filled_into_a_form_is_drawn():
    data = pdf("Name:", form=True)
    assert documents.read("a.pdf", data).scans == 1
    assert drawn("a.pdf", data).convert("L").crop((0, 1200, 1500, 2000)).getextrema()[0] < 50


@pytest.mark.parametrize(
    ("path", "data", "text"),
    [
        ("no-suffix", pdf("Total"), "Total"),
        ("A.PDF", b"HTTP/1.1 200 OK\r\n\r\n" + pdf("Total"), "Total"),
        ("a.docx", docx("Dvořák", header="Acme"), "Dvořák\n\nIn the header and footer:\n\nAcme"),
        ("a.xlsx", xlsx(7, "000"), "| code | 007 |"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_document_gives_its_text(path, data, text):
    assert text in documents.read(path, data).text


RAISED = '</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{}</w:t></w:r><w:r><w:t>'


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("10</w:t><w:noBreakHyphen/><w:t>15 days", "10-15 days"),
        (f"EUR 5,000{RAISED.format(1)}, 2 times", "EUR 5,000^1, 2 times"),
        (f"1{RAISED.format('st')} May", "1st May"),
    ],
)
def test_numbers_in_a_word_file_do_not_run_together(written, text):
    read = documents.read("a.docx", docx(written, header=written)).text
    assert read == f"{text}\n\nIn the header and footer:\n\n{text}\n"


@pytest.mark.parametrize(
    ("path", "data"), [("a.py", b'MAGIC = "%PDF-1.4"'), ("a.xls", b"<table>"), ("a", b"BMW")]
)
def test_a_text_is_no_document(path, data):
    assert documents.read(path, data) is None


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        ("a.pdf", pdf("Total", locked=True), "protected by a password"),
        ("a.pdf", pdf("Total")[:90], "damaged"),
        ("a.pdf", b"<html>Not found", "not what its name says"),
        ("a.pdf", b"", "is empty"),
        ("a.jpg", image("JPEG", (400, 400))[:-900], "damaged"),
        ("a.png", image(size=(20_000, 10_000), mode="1", compress_level=1), "too large"),
        ("a.docx", docx("Total")[:99], "damaged"),
        ("a.zip", archive({"a": "b"}), "neither text nor"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_read_is_refused_with_its_cause(path, data, cause):
    with pytest.raises(documents.Unreadable, match=cause):
        documents.read(path, data)


def test_an_image_comes_upright_on_white_and_no_larger_than_a_model_takes():
    assert documents.picture("a.png", image(), 0) == image()
    (turned := Image.Exif())[ExifTags.Base.Orientation] = 6
    assert drawn("a.jpg", image("JPEG", exif=turned)).size == (20, 40)
    assert drawn("a.bmp", image("BMP", (4000, 100))).size == (2000, 50)
    assert drawn("a.png", image(mode="RGBA", colour=(0, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)
    assert drawn("a.tif", image("TIFF", mode="I;16", colour=32768)).getpixel((0, 0)) == (128, 128, 128)


def test_every_page_of_a_fax_is_read():
    data = image("TIFF", save_all=True, append_images=[Image.new("RGB", (5, 6))])
    assert (documents.read("a.tif", data).scans, drawn("a.tif", data, 1).size) == (2, (5, 6))


def test_an_invented_value_is_flagged_but_not_one_that_a_scan_may_hold():
    def measured(number):
        path = f"in/{number}.pdf"
        given = documents.read_inputs([(path, pdf(SCAN if number == 3 else f"Invoice A-{5000 + number}"))])
        output = {f"{number}.json": f'{{"id": "A-{9999 if number == 7 else 5000 + number}"}}'}
        return measure(Case(output, given.texts, {"file": path}, scans=given.scans))

    assert list(screen({number: measured(number) for number in range(30)})) == [7]
