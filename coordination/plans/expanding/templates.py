"""Renders text with {{ expressions }}. All that lies between them, `{%` and `{#` included, is plain text."""

import re
from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import Any

from jinja2 import TemplateError, nodes

from coordination.plans.errors import Location, Mistake, at
from coordination.plans.expanding.expressions import Sandbox, column, to_json
from coordination.plans.spec.values import check_text
from coordination.rules import limits
from coordination.rules.text import quote, some, suggest

EXPRESSION_LENGTH = 500
TEXT_SIZE = 2 * limits.PLAN_BYTES
# Not possessive: early releases of Python 3.11, such as Debian 12's, get `*+` wrong around a lookahead.
EXPRESSION = re.compile(r"""((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?!\}\})[^"'])*)\}\}""", re.DOTALL)
BRACES = ' For the braces themselves, write {{ "{{" }}.'

Variables = Mapping[str, Any]


class Template:
    """Text and expressions in turn: `texts` has one entry more than `expressions`."""

    def __init__(self, source: str, names: Collection[str], sandbox: Sandbox, location: Location) -> None:
        self.location = location
        with at(*location):
            self.texts, sources = _split(source)
            self.expressions = [(text, _compile(text, names, sandbox)) for text in sources]

    def render(self, variables: Variables, escape: Callable[[str], str] = str, *, rows: bool = True) -> str:
        """Returns the text with its expressions filled in.

        `escape` is applied to each substituted value. Without `rows`, a whole row is refused.
        """
        result = self.texts[0]
        for (source, evaluate), text in zip(self.expressions, self.texts[1:], strict=True):
            try:
                result += escape(_spell(evaluate(variables), rows)) + text
            except Exception as error:  # filters raise what they like, even AssertionError
                raise Mistake(_sentence(f"In {{{{ {source} }}}}, {error}"), *self.location) from None
            if len(result) > TEXT_SIZE:
                raise Mistake(f"This text would be over {TEXT_SIZE // limits.MB} MB.", *self.location)
        return result


def mentioned(text: str, names: Collection[str]) -> re.Match[str] | None:
    """Finds the first `{{ name` or `{{ name.column` of these variables in a text that is no template."""
    found = re.finditer(r"""\{\{\s*(\w+)(?:\.(\w+)|\[["']([^"']*))?""", text)
    return next((match for match in found if match[1] in names), None)


def _split(source: str) -> tuple[list[str], list[str]]:
    """Returns a template's plain texts, and the expressions between them."""
    texts, expressions, position = [], [], 0
    while (start := source.find("{{", position)) >= 0:
        if not (found := EXPRESSION.match(source, start + 2, start + 4 + EXPRESSION_LENGTH)):
            shown = quote(source[start : start + 40])
            raise ValueError(f"{shown} is not closed by }}}} within {EXPRESSION_LENGTH} characters.{BRACES}")
        texts.append(source[position:start])
        expressions.append(found[1].strip())
        position = found.end()
    return [*texts, source[position:]], expressions


def _compile(source: str, names: Collection[str], sandbox: Sandbox) -> Callable[[Variables], Any]:
    if source in names:  # this and a row's column skip Jinja's context, which costs ten times as much
        return itemgetter(source)
    try:
        tree = sandbox.parse(f"{{{{ {source} }}}}")
        for name in (node.name for node in tree.find_all(nodes.Name)):
            if name not in names:
                known = f" The step has {some(names, 8)}." if names else " The step has no each."
                hint = _as_column(source, names) or suggest(name, names) or known + BRACES
                raise ValueError(f"There is no variable {name!r}.{hint}")
        for used in tree.find_all(nodes.Filter):
            if used.name not in sandbox.filters:
                raise ValueError(f"There is no filter {used.name!r}.{suggest(used.name, sandbox.filters)}")
        evaluate = sandbox.compile_expression(source, undefined_to_none=False)
    except TemplateError as error:
        hint = _as_column(source, names) or BRACES
        raise ValueError(_sentence(f"{{{{ {source} }}}} is not an expression: {error}") + hint) from None
    except (RecursionError, SyntaxError, MemoryError):  # the last two from Python's own parser
        raise ValueError(f"{quote(source)} is too intricate for an expression.") from None
    name, _, key = source.partition(".")
    if name in names and key.isidentifier():
        return lambda values: (
            column(values[name], key) if isinstance(values[name], dict) else evaluate(values)
        )
    return evaluate


def _as_column(source: str, names: Collection[str]) -> str:
    """Returns advice for a column with a space or a sign in its name, as in `row.Full name`, or ""."""
    name, _, key = source.partition(".")
    if name not in names or not key or key.isidentifier() or re.search(r"""["'|~\[]""", key):
        return ""
    return f' For the column {quote(key)}, write {{{{ {name}["{key}"] }}}}.'


def _spell(value: object, rows: bool) -> str:
    """Returns a value as the text that goes into a template."""
    if isinstance(value, str):
        return check_text(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, dict) and not rows:
        raise ValueError("a whole row cannot stand here. Name one of its columns, or _key")
    return check_text(to_json(value))


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."
