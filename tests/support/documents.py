"""Makes small PDFs, images and office files."""

import zipfile
from io import BytesIO

import openpyxl
from PIL import Image

SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 40> EI Q"  # a dark image, over the page
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >> /ID [<01> <01>]"
FIELD = "<< /Subtype /Widget /FT /Tx /T (name) /V (Filled in) /Rect [50 50 550 300] /DA (/F 90 Tf 0 g) >>"
FONT = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
OFFICE = "http://schemas.openxmlformats.org"


def line(text):
    return f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"


def pdf(*pages, locked=False, form=False):
    """Each page is a line of text, or SCAN with any `line`s after it."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    fields = f"/AcroForm << /Fields [3 0 R] /NeedAppearances true /DR << {FONT} >> >>" * form
    objects = [f"<< /Type /Catalog /Pages 2 0 R {fields} >>"]
    objects += [f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>", FIELD]
    for page in pages:
        content = page if not page or page.startswith(SCAN) else line(page)
        box = f"/MediaBox [0 0 600 800] /Resources << {FONT} >> {'/Annots [3 0 R]' * form}"
        objects += [f"<< /Type /Page /Parent 2 0 R {box} /Contents {len(objects) + 2} 0 R >>"]
        objects += [f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"]
    body, table = "%PDF-1.4\n%\xe2\xe3\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer << /Root 1 0 R /Size {len(objects) + 1} {LOCK * locked} >>"
    return f"{body}xref\n0 {len(objects) + 1}\n{table}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode(
        "latin-1"
    )


def image(form="PNG", size=(40, 20), mode="RGB", colour="red", **options):
    Image.new(mode, size, colour).save(saved := BytesIO(), form, **options)
    return saved.getvalue()


def archive(parts):
    with zipfile.ZipFile(saved := BytesIO(), "w") as package:
        for name, text in parts.items():
            package.writestr(name, text)
    return saved.getvalue()


def docx(text, header=""):
    space = f'xmlns:w="{OFFICE}/wordprocessingml/2006/main"'
    paragraph = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>".format
    return archive(
        {
            "word/document.xml": f"<w:document {space}><w:body>{paragraph(text)}</w:body></w:document>",
            "word/header1.xml": f"<w:hdr {space}>{paragraph(header)}</w:hdr>",
        }
    )


def xlsx(number, style):
    book = openpyxl.Workbook()
    book.active.append(["code", number])
    book.active["B1"].number_format = style
    book.save(saved := BytesIO())
    return saved.getvalue()
