"""Puts advice that names a plan's keys in the words of the form."""

import re

from workers.validate_inputs import LEAVE_OUT

OPTIONS = {
    "key": "Rows are named by",
    "sheet": "Sheet",
    "header_row": "Header row",
    "cells": "Cells",
    "hidden": "Hidden rows and columns",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
}
PHRASES = {
    LEAVE_OUT: "To go on without a file, tick Remove beside it.",
    "Set hidden: skip to leave out what is hidden, or hidden: keep.": "Choose below what to do with them.",
    "hidden: keep": f"“{OPTIONS['hidden']}” to read them",
}
OPTION = re.compile(r"(?:(?<=[Ss]et )|(?<=, or ))(sheet|cells|encoding|delimiter)\b|header_row")
VALUE = re.compile(r'”: (?:\[([\d, ]+)\]|"([\w:]+)")')


def in_form_words(text: str) -> str:
    for phrase, plain in PHRASES.items():
        text = text.replace(phrase, plain)
    text = OPTION.sub(lambda found: f"“{OPTIONS[found[0]]}”", text)
    return VALUE.sub(lambda found: f"” to {found[1] or found[2]}", text)
