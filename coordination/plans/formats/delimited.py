"""Reads CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, TOP, Grid, Line, has_content
from coordination.plans.spec import TableOptions
from coordination.rules import limits

DELIMITERS = ",;\t|"
CELL_SIZE = limits.MB
SAMPLE = 20_000  # characters
TITLE = re.compile(r'\A(?:[^\n"]+\n){0,5}?\n+(?=.+\n.)')  # set off by an empty line
QUOTED = re.compile(r'"[^"]*"')


def read_delimited(text: str, usual: str, options: TableOptions) -> Grid:
    """Splits a text into rows of cells. `usual` is the delimiter that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), CELL_SIZE))
    delimiter, warnings = options.delimiter, list[str]()
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*(?=\n)', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    if not delimiter:
        delimiter, warnings = _detect(_sample(text, options), usual)
    lines = list(_lines(text, delimiter, _is_spaced(text, delimiter)))
    return Grid(lines, delimiter=delimiter, warnings=warnings)


def _lines(text: str, delimiter: str, spaced: bool) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number, count = 1, 0
    try:
        for cells in reader:
            if (count := count + len(cells)) > CELLS:
                raise BadLine(TOO_MANY_CELLS, number)
            if has_content(cells):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        cause = f"A cell is over {CELL_SIZE // limits.MB} MB, or a" if "limit" in str(error) else "A"
        raise BadLine(
            f"{cause} quote that opens in this row does not close at the end of its cell. "
            'Put the whole cell in quotes, write a quote inside it as "", or set delimiter.',
            number,
        ) from None


def _is_spaced(text: str, delimiter: str) -> bool:
    """Returns whether it was typed as `a, b, c` throughout, so that the space belongs to the delimiter."""
    following = set(re.findall(f"{re.escape(delimiter)}(?=(.))", QUOTED.sub('"', text[:100_000])))
    return delimiter != " " and following - {'"'} == {" "}


def _sample(text: str, options: TableOptions) -> str:
    """Returns the top of the table, without the title above it."""
    above = options.header_rows[0] - 1 if options.header_row else options.area.top - 1
    top = text.split("\n", above)[-1][:SAMPLE] if above else TITLE.sub("", text[:SAMPLE])
    return "\n".join(top.split("\n")[:TOP])


def _detect(sample: str, usual: str) -> tuple[str, list[str]]:
    """Returns the delimiter that CleverCSV picks, and a warning if the header would allow another.

    It chooses among those that the header shares with the next row or, under a title, that most rows have.
    """
    from clevercsv import Detector

    rows = [row for row in QUOTED.sub('"', sample).split("\n") if row]
    shared = [each for each in DELIMITERS if all(each in row for row in rows[:2])]
    common = [each for each in DELIMITERS if sum(each in row for row in rows) * 2 >= len(rows)]
    if not rows or not (choices := shared or common) or (usual == "\t" and usual in choices):
        return usual, []
    dialect = Detector().detect(sample, delimiters=choices)
    found: str = (dialect and dialect.delimiter) or choices[0]
    doubt = f"The columns are taken as separated by {found!r}. If they are not, set delimiter."
    return found, [doubt] if len(shared) > 1 else []
