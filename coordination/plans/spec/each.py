"""The keys of a variable that is not a plain list."""

from typing import Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator, model_validator

from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.rules.areas import Area


class TableOptions(Spec):
    key: v.Filled | None = None
    """The column that names each row. By default, the row's number."""
    sheet: v.Filled | None = None
    """The name of a workbook's sheet."""
    header_row: v.Count | list[v.Count] | None = None
    """The line, or the sheet's row, that holds the column names, from 1. A list for a header of several."""
    cells: v.Filled | None = None
    """Where the table is, with its header: such as A3:D50, the rows 3:50 or the columns A:D."""
    hidden: Literal["skip", "keep"] | None = None
    """What to do with a workbook's hidden or filtered rows, and its hidden columns."""
    encoding: v.Filled | None = None
    """Such as utf-8, cp1252 or shift_jis."""
    delimiter: v.Text | None = None
    """One character, or the word tab."""

    @property
    def header_rows(self) -> list[int]:
        return [self.header_row] if isinstance(self.header_row, int) else sorted(self.header_row or ())

    @property
    def area(self) -> Area:
        return Area.parse(self.cells) if self.cells else Area()

    @field_validator("header_row", mode="wrap")
    @classmethod
    def _is_rows(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:  # which has one complaint for each side of the union
            raise ValueError("Give a row's number, from 1, or a list of them, such as [1, 2].") from None

    @field_validator("cells")
    @classmethod
    def _is_an_area(cls, text: str) -> str:
        Area.parse(text)
        return text

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, UnicodeError):
            raise ValueError(f"{name!r} is not a known encoding. Try utf-8, cp1252 or shift_jis.") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, text: str) -> str:
        if text.lower() in ("tab", "\\t"):
            return "\t"
        if len(text) != 1 or text in '"\r\n':
            raise ValueError("A delimiter is one character, such as ';', or the word tab.")
        return text


class EachSpec(TableOptions):
    """A variable's values: exactly one of range, files and rows."""

    range: v.Count | None = None
    """The numbers from 1 to this."""
    files: v.Filled | None = None
    """The paths that match this glob."""
    exclude: v.FilledTexts = []
    """Files, folders and globs to leave out of files."""
    rows: v.Filled | None = None
    """The rows of this workbook, or CSV, TSV or JSON file."""
    from_: v.Name | None = Field(None, alias="from")
    """Take the files or rows from this step's approved output."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.one_of(["range", "files", "rows"], "A variable that is not a list")
        if not self.rows:
            self.refuse(list(TableOptions.model_fields), "is only for rows")
        if not self.files:
            self.refuse(["exclude"], "is only for files")
        if self.range:
            self.refuse(["from_"], "is only for files and rows")
        return self
