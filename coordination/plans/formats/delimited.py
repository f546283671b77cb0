"""Reads CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, TOP, Grid, Line, has_content, key_line
from coordination.plans.spec import TableOptions
from coordination.rules import limits

DELIMITERS = ",;\t|"
CELL_SIZE = limits.MB


def read_delimited(text: str, encoding: str, usual: str, options: TableOptions) -> Grid:
    """Splits a text into rows of cells. `usual` is the delimiter that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), CELL_SIZE))
    delimiter = options.delimiter
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*(?=\n)', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    delimiter = delimiter or _detect(text, usual, options)
    return Grid(list(_lines(text, delimiter, _is_spaced(text, delimiter))), encoding, delimiter)


def _lines(text: str, delimiter: str, spaced: bool = False) -> Iterator[Line]:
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
            'Put the whole cell in quotes, and write a quote inside it as "".',
            number,
        ) from None


def _top(text: str, delimiter: str) -> tuple[list[Line], bool]:
    """Returns the first lines, and whether all of their quotes fit this delimiter."""
    lines: list[Line] = []
    try:
        lines.extend(islice(_lines(text, delimiter), TOP))
    except BadLine:
        return lines, False
    return lines, True


def _is_spaced(text: str, delimiter: str) -> bool:
    """Returns whether it was typed as `a, b, c` throughout, so that the space belongs to the delimiter."""
    unquoted = re.sub(r'"[^"]*"', '"', text[:100_000])
    following = set(re.findall(f"{re.escape(delimiter)}(?=(.))", unquoted))
    return delimiter != " " and following - {'"'} == {" "}


def _detect(text: str, usual: str, options: TableOptions) -> str:
    """Returns the delimiter that fits best, and refuses a tie."""
    fits = {delimiter: _fit(text, delimiter, options) for delimiter in DELIMITERS}
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    if not fits[best[0]][1] or (usual == "\t" and usual in best):  # one column, or a .tsv that is one
        return usual if usual in best else best[0]
    if len(best) > 1:
        raise BadLine(f"The columns could be separated by {' or '.join(map(repr, best))}. Set delimiter.", 1)
    return best[0]


def _fit(text: str, delimiter: str, options: TableOptions) -> tuple[bool, float, bool]:
    """Scores a delimiter, for comparison with the others.

    By weight: it gives the key column, its rows are as wide as its header, and its quotes close.
    """
    lines, quotes_close = _top(text, delimiter)
    lines = [line for line in lines if line.number >= (options.header_row or 0)]
    named = key_line(lines, options.key)
    wide = (line for line in lines if len(line.cells) > 1)
    header = next(iter(lines), None) if options.header_row else named or next(wide, None)
    if header is None or len(header.cells) == 1:
        return bool(named), 0, quotes_close
    widths = [len(line.cells) for line in lines]
    below = widths[lines.index(header) :]
    if not named and 1 in below and widths.count(1) * 2 > len(widths):
        return False, 0, quotes_close  # one column, in which a few values hold this character
    even = max(widths.count(width) for width in set(widths) - {1})
    return bool(named), even / len(lines) if even > 1 or len(lines) < 3 else 0.01, quotes_close
