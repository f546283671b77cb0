"""Asks whether a job runs on rows or on files, and how its table is read."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from coordination.plans.reading import explain
from coordination.plans.spec import EachSpec
from dashboard.pages.builder.inputs import EACH_FILE, Reading, is_table, tables_among
from dashboard.pages.builder.wording import OPTIONS

OFFERED = 50  # tables
HIDDEN = [("", "Not decided: read them"), ("skip", "Leave them out"), ("keep", "Read them")]


def _typed(option: str, **attrs: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": "Automatic", **attrs})
    return forms.CharField(label=OPTIONS[option], required=False, strip=False, widget=widget)


class TableForm(forms.Form):
    """Its fields, but for `source`, are the plan's options for a table. The plan's own rules judge them."""

    source = forms.CharField(label="One result for", required=False, strip=False, widget=forms.Select)
    key = forms.CharField(label=OPTIONS["key"], required=False, widget=forms.Select)
    sheet = forms.CharField(label=OPTIONS["sheet"], required=False, widget=forms.Select)
    header_row = _typed("header_row", placeholder="Such as 3, or 1, 2")
    cells = _typed("cells", placeholder="Such as A3:D50")
    hidden = forms.ChoiceField(label=OPTIONS["hidden"], required=False, choices=HIDDEN)
    encoding = _typed("encoding", list="encodings")
    delimiter = _typed("delimiter", list="delimiters")

    def __init__(self, data: QueryDict, files: Mapping[str, bytes]) -> None:
        """Reads the table, and fills in `data` where a choice is not made yet."""
        super().__init__(data)
        self.tables, self.reading = tables_among(files), None
        if data.get("source") not in [*self.tables, EACH_FILE]:
            data["source"] = next(filter(is_table, files), EACH_FILE) if len(files) == 1 else EACH_FILE
        self.source_path = source = str(data["source"])
        offered = dict.fromkeys([*self.tables[:OFFERED], source, EACH_FILE])
        self._offer("source", {p: "Each file" if p == EACH_FILE else f"Each row of {p}" for p in offered})
        if source == EACH_FILE:
            return
        self.reading = reading = Reading.of(self._each(), files[source])
        if "key" not in data and reading.evident_key:
            data["key"] = reading.evident_key
            self.reading = reading = Reading.of(self._each(), files[source])
        for name, blank, found in (
            ("key", "Their number", reading.keys),
            ("sheet", "Automatic", reading.sheets),
        ):
            self._offer(name, {value: value or blank for value in ["", *found, data.get(name, "")]})

    @property
    def options(self) -> list[forms.BoundField]:
        """The fields that bear on this kind of table, and any other that is set."""
        workbook = self.reading and self.reading.sheets
        names = ["sheet", "hidden"] if workbook else ["encoding", "delimiter"]
        fitting = [*names, "header_row", "cells", "key"]
        return [self[name] for name in dict.fromkeys([*fitting, *filter(self.data.get, OPTIONS)])]

    def _offer(self, name: str, choices: Mapping[str, str]) -> None:
        self.fields[name].widget.choices = list(choices.items())

    def _each(self) -> EachSpec:
        """Returns the table's variable, without the options that are refused."""
        self.full_clean()
        given: dict[str, Any] = {name: text for name in OPTIONS if (text := self.cleaned_data.get(name))}
        if rows := re.findall(r"[^\s,\[\]]+", given.pop("header_row", "")):
            given["header_row"] = rows[0] if len(rows) == 1 else rows
        for name, value in list(given.items()):
            try:
                EachSpec.model_validate({"rows": self.source_path, name: value})
            except ValidationError as error:
                self.add_error(name, explain(error.errors()[0])[1].removeprefix(f"{name}: "))
                del given[name]
        return EachSpec.model_validate({"rows": self.source_path, **given})
