"""Turns a task as typed, with its columns in [brackets], into a plan's template, and back."""

import json
import re
from collections.abc import Collection, Sequence

BRACKETED = re.compile(r"\[([^\[\]\n]{1,80})\](?!\()")  # but not a Markdown link
STRING = r'"(?:[^"\\]|\\.)*"'
WRITTEN = re.compile(rf"\{{\{{ (?:row\[({STRING})\]|({STRING})) \}}\}}")
WHOLE_ROW = "\n\nThe row: {{ row }}"


def label(column: str) -> str:
    """Returns a column's name on one line. A plan finds a column whatever its spacing."""
    return " ".join(column.split())


def literal(text: str) -> str:
    """Returns the template that gives exactly this text, also when an expression follows it."""
    return re.sub(r"\{\{|\{\Z", lambda braces: f'{{{{ "{braces[0]}" }}}}', text)


def template(task: str, columns: Sequence[str]) -> str:
    """Returns a task's template. One that names none of the columns is given the whole row."""
    parts = _split(task, columns)
    written = (
        f"{{{{ row[{json.dumps(part, ensure_ascii=False)}] }}}}" if index % 2 else literal(part)
        for index, part in enumerate(parts)
    )
    return "".join(written) + WHOLE_ROW * (bool(columns) and len(parts) == 1)


def typed(source: str) -> str:
    """Returns the task that a template was written from."""
    return WRITTEN.sub(
        lambda found: f"[{json.loads(found[1])}]" if found[1] else json.loads(found[2]),
        source.removesuffix(WHOLE_ROW),
    )


def columns_in(source: str) -> list[str]:
    """Returns the columns that a template names."""
    return list(dict.fromkeys(json.loads(found[1]) for found in WRITTEN.finditer(source) if found[1]))


def strays(task: str, columns: Collection[str]) -> list[str]:
    """Returns what stands in brackets, and is no column."""
    found = (name for text in _split(task, columns)[::2] for name in BRACKETED.findall(text))
    return list(dict.fromkeys(found))


def _split(task: str, columns: Collection[str]) -> list[str]:
    """Returns plain texts and columns in turn."""
    names = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    return re.split(rf"\[({names})\]", task) if columns else [task]
