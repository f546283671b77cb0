"""A cell is stored as a value and a number format, and together they give what was typed."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from coordination.rules.text import with_lf


def serial_text(number: float, style: str, *, from_1904: bool = False) -> str:
    """Returns the text of a number that its format may turn into a date or a time."""
    if not is_date_format(style):
        return cell_text(number, style)
    try:
        return cell_text(
            from_excel(number, MAC_EPOCH if from_1904 else WINDOWS_EPOCH, is_timedelta_format(style))
        )
    except (OverflowError, ValueError):
        return "#VALUE!"  # as openpyxl has it for xlsx


def cell_text(value: object, style: str = "") -> str:
    """Returns a cell's text, given its value and its number format in Excel's notation."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, style)
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return with_lf(str(value).replace("_x000D_", "\r"))


def _number(value: float, style: str) -> str:
    """Formats a number with the zeros and the percent sign that its format shows, but never rounds to it."""
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel's own precision
    style = style.partition(";")[0]
    if re.fullmatch(r"0+(\\?[- ]0+)+", style) and number == int(number) >= 0:  # such as 00000-0000
        digits = list(str(int(number)).zfill(style.count("0")))
        if len(digits) == style.count("0"):
            return re.sub("0", lambda _: digits.pop(0), style.replace("\\", ""))
    style = re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", style)
    percent = "%" if "%" in style else ""
    whole, _, fraction = f"{abs(number * 100 if percent else number):f}".partition(".")
    zeros = None if "E" in style else re.search(r"(0+)(?:\.(0*))?", style)
    whole = whole.zfill(len(zeros[1]) if zeros else 0)
    fraction = fraction.rstrip("0").ljust(len(zeros[2] or "") if zeros else 0, "0")
    return f"{'-' if number < 0 else ''}{whole}{'.' if fraction else ''}{fraction}{percent}"
