"""Reads three old formats for one plain sheet that spreadsheets still save: DIF, SYLK and dBase."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from struct import unpack_from

from coordination.plans.errors import BadLine
from coordination.plans.formats.encodings import decode_table, doubts
from coordination.plans.formats.grids import Grid
from coordination.plans.formats.workbooks.sheets import SAVE, Sheet
from coordination.plans.formats.workbooks.values import cell_text, serial_text

DIF_ENTRY = re.compile(r'(-1|0|1),(.*)\n(?:"((?s:.*?))"(?=\n(?:-1|0|1),)|(.*))\n?')
SYLK_FIELD = re.compile(r";([A-Z])((?:[^;]|;;)*)")
SYLK_ESCAPE = re.compile("\x1b([ -/])([0-?])")


def read_dif(text: str) -> Iterator[Sheet]:
    sheet, row, column = Sheet("1"), 0, 0
    for kind, number, string, word in DIF_ENTRY.findall(text.split('\nDATA\n0,0\n""\n', 1)[1]):
        if word == "EOD":
            yield sheet
            return
        if kind == "-1":
            row, column = row + 1, 0
        else:
            sheet.put(row, column, number if word == "V" else string.replace('""', '"') or word)
            column += 1
    raise EOFError


def read_sylk(text: str) -> Iterator[Sheet]:
    sheet, row, column = Sheet("1"), 1, 0
    formats, styles = [], dict[tuple[int, int], str]()
    for line in text.split("\n"):
        fields = {key: value.replace(";;", ";") for key, value in SYLK_FIELD.findall(line)}
        if line.startswith("P;P"):
            formats.append(fields["P"])
        elif line.startswith(("C;", "F;")):
            row, column = int(fields.get("Y", row)), int(fields.get("X", column + 1)) - 1
            if line[0] == "F" and "P" in fields:
                styles[row, column] = formats[int(fields["P"])]
            elif line[0] == "C" and "K" in fields:
                sheet.put(row, column, _sylk_text(fields["K"], styles.get((row, column), ""), row))
    yield sheet


def _sylk_text(value: str, style: str, row: int) -> str:
    if not value.startswith('"'):
        return value if value.startswith(("#", "TRUE", "FALSE")) else serial_text(float(value), style)
    text = SYLK_ESCAPE.sub(lambda code: chr(ord(code[1]) % 16 * 16 + ord(code[2]) % 16), value[1:-1])
    if "\x1b" in text:
        raise BadLine(f"This row spells a letter in a code of SYLK's own. {SAVE}", row)
    return cell_text(text)


def read_dbase(data: bytes, encoding: str | None) -> Grid:
    count, start, size = unpack_from("<IHH", data, 4)
    places = takewhile(lambda at: data[at] != ord("\r"), range(32, start - 31, 32))
    fields = [unpack_from("<11sc4xB", data, at) for at in places]
    if start + count * size > len(data) or not size:
        raise EOFError
    if any(kind not in b"CNFDL" for _, kind, _ in fields):
        raise BadLine(f"This dBase file has fields that are binary, or kept in a second file. {SAVE}")
    records = [[name.partition(b"\0")[0] for name, _, _ in fields]]
    layout = "x" + "".join(f"{width}s" for _, _, width in fields)
    for at in range(start, start + count * size, size):
        if data[at] != ord("*"):  # deleted
            records.append([value.strip(b" \0") for value in unpack_from(layout, data, at)])
    whole = decode_table(b"\n".join(map(b" ".join, records)), encoding)
    sheet = Sheet("1")
    for row, record in enumerate(records, 1):
        for column, value in enumerate(record):
            kind = fields[column][1] if row > 1 else b"C"
            sheet.put(row, column, _dbase_text(value.decode(whole.encoding), kind))
    return replace(sheet.grid(), warnings=doubts(whole))


def _dbase_text(text: str, kind: bytes) -> str:
    if kind == b"D" and text:
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if kind == b"L":
        return cell_text(text in "TtYy") if text.isalpha() else ""
    return cell_text(text)
