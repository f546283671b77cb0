"""Reads Excel's "XML Spreadsheet 2003"."""

from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, fromstring

from coordination.plans.formats.workbooks.sheets import Sheet
from coordination.plans.formats.workbooks.values import cell_text, serial_text

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
SS = f"{{{NAMESPACE}}}"
NAMED = {
    **dict.fromkeys(["Fixed", "Standard", "Currency", "Euro Currency"], "0.00"),
    **dict.fromkeys(["General Date", "Short Date", "Medium Date", "Long Date"], "yyyy-mm-dd"),
    **dict.fromkeys(["Short Time", "Medium Time", "Long Time"], "hh:mm"),
    **dict.fromkeys(["General", "General Number", "Scientific", "Yes/No", "True/False", "On/Off"], ""),
    "Percent": "0.00%",
}


def read(text: str) -> Iterator[Sheet]:
    book = fromstring(text.lstrip())
    formats: dict[str | None, str] = {}
    for style in book.iter(f"{SS}Style"):
        own = style.find(f"{SS}NumberFormat")
        pattern = formats.get(style.get(f"{SS}Parent"), "") if own is None else own.get(f"{SS}Format", "")
        formats[style.attrib[f"{SS}ID"]] = NAMED.get(pattern, pattern)
    for source in book.iter(f"{SS}Worksheet"):
        sheet = Sheet(source.get(f"{SS}Name", ""), "Hidden" not in source.findtext("{*}*/{*}Visible", ""))
        styles: dict[int, str | None] = {}
        for first, last, column in _placed(source.findall(f"{SS}Table/{SS}Column"), "Span"):
            styles |= dict.fromkeys(range(first - 1, min(last, 256)), column.get(f"{SS}StyleID"))
            if column.get(f"{SS}Hidden") == "1":
                sheet.hide_columns(first - 1, last - 1)
        for number, _, row in _placed(source.findall(f"{SS}Table/{SS}Row"), "Span"):
            if row.get(f"{SS}Hidden") == "1":
                sheet.hidden_rows.add(number)
            for first, last, cell in _placed(row.findall(f"{SS}Cell"), "MergeAcross"):
                sheet.merge(number, first - 1, int(cell.get(f"{SS}MergeDown", 0)) + 1, last - first + 1)
                name = cell.get(f"{SS}StyleID") or row.get(f"{SS}StyleID") or styles.get(first - 1)
                if (data := cell.find(f"{SS}Data")) is not None:
                    sheet.put(number, first - 1, _text(data, formats.get(name, "")))
                elif cell.get(f"{SS}Formula"):
                    sheet.uncomputed.append((number, first - 1))
        yield sheet


def _placed(elements: list[Element], more: str) -> Iterator[tuple[int, int, Element]]:
    """Yields each element with its first and last position, from 1. It states one only after a gap."""
    last = 0
    for element in elements:
        first = int(element.get(f"{SS}Index", last + 1))
        last = first + int(element.get(f"{SS}{more}", 0))
        yield first, last, element


def _text(data: Element, style: str) -> str:
    text = "".join(data.itertext())
    match text and data.get(f"{SS}Type"):
        case "Number":
            return serial_text(float(text), style)
        case "DateTime":
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
            if moment.year == 1899 or style.startswith("[h"):  # a time alone, or a duration
                days = (moment - datetime(1899, 12, 31)).total_seconds() / 86400
                return serial_text(days % 1 if days < 0 else days, style or "hh:mm")
            return cell_text(moment)
        case "Boolean":
            return cell_text(text == "1")
    return cell_text(text)
