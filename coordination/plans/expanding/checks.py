"""Turns a plan's checks into an order's, and finds the files that they name."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from coordination.plans.errors import Location, at
from coordination.plans.expanding.templates import Template, Variables
from coordination.plans.spec import CheckSpec
from coordination.plans.spec.values import check_schema
from coordination.rules import links
from coordination.rules.files import Read, Tree
from coordination.rules.patterns import check_schema_patterns, compile_pattern, load_schema


def guarded_by(checks: Iterable[dict[str, Any]], tree: Tree) -> list[str]:
    """Returns the tree's files that these checks name: as a schema, or as a word of a command.

    A file that is named through links comes with them.
    """
    named = set()
    for check in checks:
        if isinstance(check.get("schema"), str):
            named.add(check["schema"])
        if command := check.get("run"):
            named.update(re.split(r"""[\s;&|<>()`"'=:,]+""", command.replace("$PWD/", "")))
            with suppress(ValueError):  # the shell's words as well, for a name with a space in it
                words = shlex.shlex(command, posix=True, punctuation_chars=True)
                words.whitespace_split = True
                named.update(words)
    paths = {posixpath.normpath(word) for word in named if not posixpath.isabs(word)}
    files = links.followed(paths, tree.get)
    return sorted({each for path in files for each in links.passed(path, tree.get)})


def check_schema_file(path: str, tree: Tree, read: Read) -> None:
    if not (file := links.follow(path, tree.get)):
        raise ValueError(f"{path} is a link that leads to no file.")
    try:
        check_usable_schema(load_schema(read(file.digest)))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}:{error.lineno}: This is not JSON: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def check_usable_schema(schema: object) -> None:
    kind = check_schema(schema)
    try:
        check_schema_patterns(kind, schema)
    except ValueError as error:
        raise ValueError(f"In the schema, {error}.") from None


def check_regex(pattern: str) -> None:
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise ValueError(f"{error}.") from None


class CheckForm:
    """One check of a step, ready to be filled in for each order."""

    def __init__(
        self,
        spec: CheckSpec,
        location: Location,
        template: Callable[[str, Location], Template],
        path: Callable[[str, Location], Callable[[Variables], str]],
    ) -> None:
        self.location = location
        self.fields = spec.dump()
        if isinstance(spec.schema_, str):
            self.fields["schema"] = posixpath.normpath(spec.schema_)
        self.kind = "contains" if spec.contains else "absent"
        texts = spec.contains or spec.absent or []
        self.texts = [template(text, (*location, self.kind, index)) for index, text in enumerate(texts)]
        self.regex = template(spec.matches, (*location, "matches")) if spec.matches else None
        self.file = path(spec.file, (*location, "file")) if spec.file else None
        self.input = path(spec.input, (*location, "input")) if spec.input else None
        text = spec.input_text
        self.input_text = None if text is None else template(text, (*location, "input_text"))
        self.needs_own_input = spec.needs_input and not (self.input or self.input_text)

    def fill(self, variables: Variables) -> dict[str, Any] | None:
        """Returns the check for one order, or None if all that it looks for is blank.

        A blank cell of a table is neither present nor absent.
        """
        fields = dict(self.fields)
        if self.file:
            fields["file"] = self.file(variables)
        if self.input:
            fields["input"] = self.input(variables)
        if self.input_text:
            fields["input_text"] = self.input_text.render(variables)
        if self.texts:
            fields[self.kind] = [text for form in self.texts if (text := form.render(variables)).strip()]
            return fields if fields[self.kind] else None
        if self.regex:
            fields["matches"] = self.regex.render(variables, re.escape)
            with at(*self.regex.location):
                check_regex(fields["matches"])
            return fields if fields["matches"] else None
        return fields
