"""Parses YAML and JSON, keeping every scalar as it was typed and every value's line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, StreamMark
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from coordination.plans.errors import BadLine, Location
from coordination.rules import limits
from coordination.rules.text import quote

DEPTH = 60
TOO_LARGE = f"A plan is at most {limits.PLAN_BYTES // limits.MB} MB, with its aliases expanded."
JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s\[\]{},:]+')
JSON_BRACKETS = {
    "{": lambda mark: events.MappingStartEvent(None, None, True, mark),
    "[": lambda mark: events.SequenceStartEvent(None, None, True, mark),
    "}": events.MappingEndEvent,
    "]": events.SequenceEndEvent,
}
NULLS = {"", "~", "null", "Null", "NULL"}
BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    bare: bool = False  # a scalar without quotes
    size: int = 1
    depth: int = 0

    def line_of(self, location: Location) -> int:
        """Returns the line of the value at this location, or of the nearest one around it."""
        node = self
        for part in location:
            if isinstance(node.value, dict) and part in node.value:
                node = node.value[str(part)]
            elif isinstance(node.value, list) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
        return node.line

    def data(self, location: Location = ()) -> Any:
        """Returns the value as plain data, in which every scalar is a text.

        The exceptions are a key without a value, which is None, and what is passed on as JSON:
        an inline schema, a record and a request's `extra_body`.
        """
        if isinstance(self.value, dict):
            if location[-1:] == ("schema",) and {"checks", "wave_checks"} & set(location[-3:-1]):
                return self.typed()
            if location[:1] == ("records",) and location[2:] == ("data",):
                return self.typed()
            if location[:1] == ("agents",) and location[2:] == ("settings", "extra_body"):
                return self.typed()
            return {key: node.data((*location, key)) for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data((*location, index)) for index, node in enumerate(self.value)]
        if self.bare and self.value in NULLS and location and isinstance(location[-1], str):
            in_env = location[-2:-1] == ("env",)
            return self.value if in_env or (self.value and location[-1] in ("contains", "absent")) else None
        return self.value

    def typed(self) -> Any:
        """Returns the value with unquoted numbers, booleans and nulls as JSON reads them."""
        if isinstance(self.value, dict):
            return {key: node.typed() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.typed() for node in self.value]
        if not self.bare:
            return self.value
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?", self.value):
            return json.loads(self.value)
        return None if self.value in NULLS else BOOLEANS.get(self.value, self.value)


def parse(text: str, *, is_json: bool) -> Node:
    stream = _json_events(text) if is_json else _yaml_events(text)
    roots = [_build(event, stream, {}, 0) for event in stream]
    roots = [root for root in roots if root.value != ""]
    if not roots:
        raise BadLine("The plan is empty. It needs agents and steps.", 1)
    if len(roots) > 1:
        raise BadLine("A second document starts here, and a file holds one plan.", roots[1].line)
    return roots[0]


def _build(event: Any, stream: Iterator[Any], anchors: dict[str, Node], depth: int) -> Node:
    """Builds the node that starts with this event, within the limits on size and depth."""
    line = event.start_mark.line + 1
    if isinstance(event, events.AliasEvent):
        if event.anchor not in anchors:
            raise BadLine(f"There is no anchor &{event.anchor} above. Put a glob in quotes.", line)
        return anchors[event.anchor]
    if event.tag not in (None, "tag:yaml.org,2002:str"):  # `run: ! grep x` would lose its `!`
        raise BadLine("YAML takes a leading '!' for a tag. Put the text in quotes.", line)
    if isinstance(event, events.ScalarEvent):
        node = Node(event.value, line, not event.style and not event.tag, len(event.value) + 1)
    else:
        node, children = Node([], line), []
        while depth <= DEPTH and not isinstance(inner := next(stream), events.CollectionEndEvent):
            children.append(child := _build(inner, stream, anchors, depth + 1))
            node.size, node.depth = node.size + child.size, max(node.depth, child.depth + 1)
            if node.size > limits.PLAN_BYTES:
                raise BadLine(TOO_LARGE, inner.start_mark.line + 1)
        if depth + node.depth > DEPTH:
            raise BadLine(f"The plan is nested more than {DEPTH} deep.", line)
        node.value = _mapping(children) if isinstance(event, events.MappingStartEvent) else children
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _mapping(children: list[Node]) -> dict[str, Node]:
    """Pairs keys with their values, and applies `<<` merges. Refuses a repeated key."""
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise BadLine('A text that starts with {{ needs quotes, as in "{{ page }}".', key.line)
        if key.value in own:
            raise BadLine(f"The key {quote(key.value)} is on line {own[key.value].line} already.", key.line)
        if key.value != "<<" or not key.bare:
            own[key.value] = replace(node, line=key.line)
            continue
        for other in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(other.value, dict):
                raise BadLine("Only mappings can be merged with <<.", key.line)
            merged |= {name: value for name, value in other.value.items() if name not in merged}
    return merged | own


def _json_events(text: str) -> Iterator[Any]:
    """Yields JSON as YAML's parser events, so that one builder serves both."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise BadLine(f"This is not JSON: {error.msg} (column {error.colno}).", error.lineno) from None
    except RecursionError:
        pass  # the tokens are refused for their depth, with a line
    mark = StreamMark("", 0, 0, 0)
    for token in JSON_TOKEN.findall(text):
        if token == "\n":
            mark = StreamMark("", 0, mark.line + 1, 0)
        elif token in JSON_BRACKETS:
            yield JSON_BRACKETS[token](mark)  # type: ignore[operator]
        elif token[0] == '"':
            yield events.ScalarEvent(None, None, None, json.loads(token), mark, style='"')
        else:
            yield events.ScalarEvent(None, None, None, token, mark)


class TabScanner(Scanner):
    """A scanner that allows a tab between tokens, except in indentation. YAML does; ruamel.yaml does not.

    No option changes that, so this uses the library's internals, and pyproject.toml bounds its version.
    """

    def scan_to_next_token(self) -> Any:
        super().scan_to_next_token()
        while self.reader.peek() == "\t":
            before = self.reader.buffer[self.reader.pointer - self.reader.column : self.reader.pointer]
            while self.reader.peek() in " \t":
                self.reader.forward()
            if not before.strip() and self.reader.peek() not in "#\n\0":
                raise BadLine("This line is indented with a tab. YAML needs spaces.", self.reader.line + 1)
            super().scan_to_next_token()


def _yaml_events(text: str) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = TabScanner
    line = 1
    try:
        for event in yaml.parse(text):
            line = event.end_mark.line + 1
            if isinstance(event, events.ScalarEvent) and event.style == '"':  # join "\ud83d\ude00"
                event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if isinstance(event, events.NodeEvent | events.CollectionEndEvent):
                yield event
    except MarkedYAMLError as error:
        raise _explain(error, text) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadLine(f"YAML does not allow the character U+{error.character:04X}.", line) from None
    except BadLine:
        raise
    except (AssertionError, OverflowError, ValueError) as error:  # a bad %YAML line, or "\UFFFFFFFF"
        raise BadLine(f"This is not YAML: {error}.", line) from None


def _explain(error: MarkedYAMLError, text: str) -> BadLine:
    if found := re.search(r"(?m)^[ -]*(\w+:)?\xa0", text):
        line = text.count("\n", 0, found.end()) + 1
        return BadLine("YAML needs a plain space where this line has a no-break space.", line)
    lines = text.split("\n")
    number = min(error.problem_mark.line, len(lines) - 1)
    cause = f"This is not YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != number:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if re.match(r" *\t", lines[number]):
        cause += ". Indent with spaces, not tabs"
    elif re.search(r"\{\{|\*|: .*: ", lines[number]):
        cause += ". Put quotes around a text that holds {{, * or ': '"
    return BadLine(f"{cause}.", number + 1)
