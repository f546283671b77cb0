"""One output, with what it came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coordination.rules.text import with_lf

SENTENCE = 40  # characters, from which a cell is a text to work on and not a name


@dataclass(frozen=True)
class Case:
    """An order's output and inputs, as texts by path. Other files are left out, so `outputs` may be empty."""

    outputs: Mapping[str, str]
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Its `reads`, and the earlier version of each file that it changed."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    task: str = ""
    unread: Sequence[str] = ()
    """The inputs that a model agent never managed to read."""
    scans: Sequence[str] = ()
    """The inputs that show more than their text says: images, and PDFs with scanned pages."""

    @cached_property
    def output(self) -> str:
        return _joined(self.outputs.values())

    @cached_property
    def source(self) -> str:
        """The text that this order works on, without what every order gets, such as a glossary."""
        if paths := self._own_paths():
            return _joined(self.inputs[path] for path in paths)
        if self.own_scan:
            return ""
        cells = self._own_cells()
        has_text = any(len(cell) >= SENTENCE or (self.keys and " " in cell) for cell in cells)
        return _joined(cells if has_text or not self.inputs else self.inputs.values())

    @cached_property
    def own_scan(self) -> str:
        """The path of the scan that this order is for, or ""."""
        return next((path for path in self.scans if path in self.variables.values()), "")

    @cached_property
    def cells(self) -> dict[str, str]:
        """The variables as texts, with a row's columns under names such as "row.city"."""
        cells: dict[str, str] = {}
        for name, value in self.variables.items():
            if isinstance(value, dict):
                cells |= {f"{name}.{column}": str(cell) for column, cell in value.items() if column != "_key"}
            else:
                cells[name] = str(value)
        return cells

    @cached_property
    def keys(self) -> set[str]:
        """The keys of its rows."""
        return {str(row.get("_key", "")) for row in self.variables.values() if isinstance(row, dict)}

    def _own_paths(self) -> list[str]:
        """Returns the inputs that a variable names, or else those that it changed, or else is named after."""
        values = {*self.cells.values(), *self.keys}
        stems = self.keys | {_stem(path) for path in self.outputs}
        return (
            [path for path in self.inputs if path in values]
            or [path for path in self.outputs if path in self.inputs]
            or [path for path in self.inputs if path.rpartition("/")[2] in values]
            or [path for path in self.inputs if _stem(path) in stems & values]
            or [path for path in self.inputs if _stem(path) in stems]
        )

    def _own_cells(self) -> list[str]:
        """Returns the cells that hold the work. Beside a text, a name or a number is only a label."""
        cells = [
            cell
            for name, cell in self.cells.items()
            if cell.strip() and (name not in self.variables or not self.keys or len(cell) >= SENTENCE)
        ]
        cells = [cell for cell in cells if cell not in self.keys] or cells
        quoted = [cell for cell in cells if cell in self.task]
        cells = quoted if any(len(cell) > 5 for cell in quoted) else cells
        longest = max(cells, key=len, default="")
        if len(longest) >= SENTENCE or len(longest) > 0.7 * sum(map(len, cells)):
            return [cell for cell in cells if cell == longest or len(cell) >= SENTENCE]
        return cells


def clean(text: str) -> str:
    """Returns a text without a byte-order mark, and with plain line ends."""
    return with_lf(text.removeprefix("\ufeff"))


def _stem(path: str) -> str:
    return re.sub(r"\.\w+$", "", path.rpartition("/")[2])


def _joined(texts: Iterable[str]) -> str:
    return "\n\n".join(clean(text).strip() for text in texts).strip()
