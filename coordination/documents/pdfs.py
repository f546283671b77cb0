"""Reads and draws PDFs, with PDFium."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from coordination.documents.kinds import LOCKED, Document, Page, Unreadable

SCAN_COVERS = 0.3  # of its page, at least
STAMP = 200  # characters, up to which the text on a scan is a stamp or a footer, and not its transcript
GARBLED = 0.2  # the share of unprintable characters, from which a font does not say what its letters are
SHARPEST = 200 / 72  # pixels a point


def read(data: bytes) -> Document:
    with _opened(data) as pdf:
        is_form = pdf.get_formtype() != raw.FORMTYPE_NONE
        pages = tuple(_page(pdf, number, is_form) for number in range(len(pdf)))
        return Document("pdf", pages, restricted=raw.FPDF_GetSecurityHandlerRevision(pdf) != -1)


def draw(data: bytes, number: int, side: int) -> Image.Image:
    with _opened(data) as pdf:
        pdf.init_forms()  # or their fields stay blank. It runs no script: this build of PDFium has no engine.
        page = pdf[number]
        image: Image.Image = page.render(scale=min(side / max(page.get_size()), SHARPEST)).to_pil()
        return image.copy()


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise
    with closing(pdf):
        yield pdf


def _page(pdf: pdfium.PdfDocument, number: int, is_form: bool) -> Page:
    with closing(pdf[number]) as page:
        # PDFium puts \x02 for a hyphen at which a word was broken.
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-").strip()
        if sum(not (each.isprintable() or each.isspace()) for each in text) > GARBLED * len(text):
            text = ""
        if is_form and _has_fields(page):  # what was filled in is no part of the text
            return Page(text, scanned=True)
        if not text:
            return Page("", scanned=raw.FPDFPage_CountObjects(page) > 0)
        return Page(text, scanned=len(text) <= STAMP and _covered(page) >= SCAN_COVERS)


def _has_fields(page: pdfium.PdfPage) -> bool:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            return True
    return False


def _covered(page: pdfium.PdfPage) -> float:
    """Returns the share of a page that its images, and the groups that may hold some, take up."""
    kinds = [raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM]
    boxes = [each.get_bounds() for each in page.get_objects(kinds, max_depth=1)]
    width, height = page.get_size()
    return float(sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) / width / height)
