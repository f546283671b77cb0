"""Reads one output, and keeps the little that screening needs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice, starmap
from typing import Any, Self

from coordination.rules.inputs import has_row
from coordination.rules.text import storable
from coordination.rules.word_counts import count_words
from coordination.screening import layout, losses, parts, records
from coordination.screening.cases import Case, clean
from coordination.screening.fields import Value, cell, parse, plain, values_of
from coordination.screening.grounding import absent, unused
from coordination.screening.signs import SIGNS
from coordination.screening.words import excerpt, scripts, size, wording, words

VERSION = 7  # Raise it when `measure` changes, so that stored measures are made again.
MOST_FIELDS = 100
LONGEST_VALUE = 1000
MOST_LABELS = 20
LONGEST_LABEL = 40
COMMONEST = 40  # words that stand for a text's language
CODE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|cc|cpp|cs|h|hpp|php|sh|sql|css|toml)$")


@dataclass(slots=True)
class Measures:
    """The facts about one output that screening compares with those of the others.

    Store `dump()` as JSON, and read it with `load`. Only `fields` is meant for other modules.
    """

    fields: dict[str, Value] = field(default_factory=dict)
    """The first fields, with long texts cut. `fields.fields_of` gives them whole."""
    lists: list[str] = field(default_factory=list)  # the fields whose text stands for a list
    columns: dict[str, list[Value]] = field(default_factory=dict)  # of its lists and tables
    absent: dict[str, str] = field(default_factory=dict)  # by field, a value that is not in the input
    unused: list[str] = field(default_factory=list)  # the sorts of value that the input has left
    scanned: bool = False  # its values may stand in a picture, so none was looked for in the input
    one_object: bool = False  # a JSON Schema can name its fields

    form: str = ""  # "prose", "code", "object", "list" or "table"; "" without any text
    labels: dict[str, str] = field(default_factory=dict)  # the variables that might group outputs
    unread: list[str] = field(default_factory=list)
    signs: dict[str, str] = field(default_factory=dict)
    digest: str = ""
    source_digest: str = ""

    length: int = 0  # in characters, as a check counts
    source_length: int = 0  # 0 if a check would have no input
    tokens: int = 0  # the words of its one file, as a check counts
    size: int = 0  # comparable across scripts
    source_size: int = 0
    stops: bool = False
    breaks_off: bool = False
    ending: str = ""  # its last words, if it stops within a sentence
    aligned: bool = False  # it has its input's paragraphs
    remark: str = ""
    parts: dict[str, list[Any]] = field(default_factory=dict)  # how many were wanted and lost, and the first

    word_count: int = 0
    words: str = ""  # the commonest
    source_words: str = ""
    scripts: dict[str, int] = field(default_factory=dict)  # the letters of the words that the input lacks
    copied: float = 0  # the share of its phrases that are in the input
    shared: float = 0  # the share of its different words that are

    def dump(self) -> dict[str, Any]:
        return {name: value for name in self.__slots__ if (value := getattr(self, name))}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        """Reads what `dump` gave under this `VERSION`."""
        return cls(**stored)


def measure(case: Case) -> Measures:
    """Reads an output and its input, in time that is linear in their size."""
    measures = Measures(labels=_labels(case), unread=[storable(path) for path in case.unread[:10]])
    if not case.outputs:
        return measures
    source, output = plain(case.source), "\n\n".join(starmap(records.said, case.outputs.items())).strip()
    measures.form = _form(case)
    measures.signs = {
        name: _snippet(found) for name, sign in SIGNS.items() if (found := sign(case.source, case.output))
    }
    measures.length = len(case.output)
    measures.source_length = len(case.source) if case.inputs or has_row(case.variables) else 0
    measures.tokens = count_words(case.output) if len(case.outputs) == 1 else 0
    measures.parts = {
        part: [wanted, len(lost), _snippet(lost[0]) if lost else ""]
        for part, wanted, lost in losses.losses(source, output, measures.form)
    }
    _measure_fields(measures, case)
    _measure_layout(measures, source, output)
    _measure_words(measures, source, output)
    return measures


def _form(case: Case) -> str:
    if all(records.table(path, text) is not None for path, text in case.outputs.items()):
        return "table"
    documents = [parse(text) for text in case.outputs.values()]
    if any(isinstance(document, dict) for document in documents):
        return "object"
    if all(isinstance(document, list) for document in documents):
        return "list"
    return "code" if any(map(CODE.search, case.outputs)) else "prose"


def _labels(case: Case) -> dict[str, str]:
    labels = (
        (storable(name), storable(value))
        for name, value in case.cells.items()
        if len(value) <= LONGEST_LABEL and value not in {*case.keys, case.source} and value not in case.inputs
    )
    ending = next(iter(case.outputs), "").rpartition("/")[2].partition(".")[2].rpartition(".")[2]
    return dict(islice(labels, MOST_LABELS)) | {".": storable(ending[:10])}


def _measure_fields(measures: Measures, case: Case) -> None:
    measures.columns = records.columns_of(case.outputs)
    if measures.form != "object" and not measures.columns:
        return
    values = dict(islice(values_of(case.outputs).items(), MOST_FIELDS))
    given = "\n".join([*map(_readable, case.inputs.values()), *case.inputs, *case.cells.values(), *case.keys])
    measures.fields = {name: _cut(cell(value)) for name, value in values.items()}
    document = parse(case.output)
    measures.one_object = isinstance(document, dict) and not any("." in key for key in document)
    measures.lists = [name for name, value in values.items() if isinstance(value, list)]
    measures.scanned = bool(case.scans)
    if measures.scanned:
        return
    missing = absent(measures.columns | values, given or case.task)
    measures.absent = {name: _snippet(value) for name, value in missing.items()}
    measures.unused = unused(excerpt(case.source), excerpt(plain(case.output)))


def _measure_layout(measures: Measures, source: str, output: str) -> None:
    # A lost code block is a fault of its own, so it must not make the page look short as well.
    has_code = measures.form == "prose" and len(parts.prose(source)) in range(60, len(source))
    measures.size, measures.source_size = (size(parts.prose(t) if has_code else t) for t in (output, source))
    if measures.form in ("object", "list", "table"):
        return
    given, written = layout.paragraphs(source), layout.paragraphs(output)
    measures.aligned = len(given) == len(written) or bool(given[1:] and set(given) & set(written))
    measures.remark = _snippet(layout.remark(source, output))
    if around := layout.around_json(output) if measures.form == "prose" else "":
        measures.signs["around-json"] = _snippet(around)
    measures.stops, measures.breaks_off = layout.stops(output), layout.breaks_off(source, output)
    measures.ending = _snippet(layout.loose_end(output))


def _measure_words(measures: Measures, source: str, output: str) -> None:
    every, every_given = words(excerpt(output)), words(excerpt(source))
    measures.digest, measures.source_digest = _digest(output), _digest(" ".join(every_given))
    measures.shared = _share(set(every), every_given)
    if measures.form == "code":  # which has no language, and is mostly its input after an edit
        measures.word_count, measures.copied = len(every), measures.shared
        return
    written, given = wording(output), wording(source)
    known = set(given)
    measures.word_count = len(written)
    measures.scripts = dict(scripts("".join(word for word in written if word not in known)))
    measures.copied = (
        _share(set(_phrases(written)), _phrases(given)) if written[2:] else _share(set(written), known)
    )
    measures.words, measures.source_words = _commonest(written), _commonest(given)


def _phrases(tokens: list[str]) -> Iterable[tuple[str, ...]]:
    return zip(tokens, tokens[1:], tokens[2:], strict=False)


def _share(found: set[Any], among: Iterable[Any]) -> float:
    return round(len(found.intersection(among)) / len(found), 3) if found else 0


def _commonest(tokens: list[str]) -> str:
    """Returns the most frequent words, and of equals the shortest, since those are a language's own."""
    counts = Counter(tokens)
    ranked = sorted(sorted(counts, key=len), key=counts.__getitem__, reverse=True)
    return " ".join(word[:12] for word in ranked[:COMMONEST])


def _readable(text: str) -> str:
    return clean(text) if parse(text) is None else f"{text}\n{plain(text)}"


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _snippet(text: str) -> str:
    text = " ".join(text[:400].split())
    return storable(text if len(text) <= 100 else text[:100] + "…")


def _cut(value: Value) -> Value:
    return value[:LONGEST_VALUE] + "…" if isinstance(value, str) and len(value) > LONGEST_VALUE else value
