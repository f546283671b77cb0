"""Flags JSON whose shape or values differ from its peers'. A column is one field of all the outputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from coordination.rules.text import quote, some
from coordination.screening.comparisons.normal import PILOT, Found, Peers, is_rare, is_slip, others, sample
from coordination.screening.comparisons.values import Column, out_of_range, spellings
from coordination.screening.fields import AMOUNT, NUMERAL, Value, is_blank
from coordination.screening.grounding import DATE, sort_of
from coordination.screening.kinds import Flag, flag

JSON = {"object": "a JSON object", "list": "a JSON list", "table": "a table"}
DIGITS = ("whole", "fraction")
RUNS = re.compile(r"(\d+)|[^\W\d_]+")


def documents(peers: Peers) -> Found:
    """Flags an output that is not JSON, or not a table, where its peers are."""
    forms = Counter(m.form for m in peers.values())
    usual, count = forms.most_common(1)[0]
    if usual in JSON and is_rare(len(peers) - count, len(peers), 0.35):
        for key, m in peers.items():
            if m.form != usual:
                what = JSON.get(m.form, "not a valid table" if usual == "table" else "not valid JSON")
                subject = others(count, len(peers) - 1)
                yield key, flag("field-shape", f"It is {what}; {subject} are {JSON[usual]}.", 1)


def names(peers: Peers) -> Found:
    """Flags an output that lacks a field of the others, or has one of its own, unless that looks optional."""
    owned = {
        key: own for key, m in peers.items() if (own := (m.fields or m.columns).keys()) or m.form == "object"
    }
    counts, total = Counter(name for own in owned.values() for name in own), len(owned)
    usual = {name for name, n in counts.items() if is_rare(total - n, total, 0.2)}
    odd = {name for name, n in counts.items() if is_rare(n, total, 0.2)}
    fixed = is_rare(sum(not odd.isdisjoint(own) for own in owned.values()), total, 0.2)
    if total < 3 * PILOT and counts.keys() - usual - odd:
        return  # Some fields are optional, and so few outputs cannot show which.
    for key, own in owned.items():
        extra = sorted(odd.intersection(own)) if fixed else []  # beside one that it lacks, it is a new name
        if lacking := sorted(name for name in usual - own if extra or is_slip(total - counts[name], total)):
            subject = others(counts[lacking[0]], total - 1)
            yield key, flag("field-shape", f"It lacks {some(map(quote, lacking), 3)}, unlike {subject}.", 0.7)
        elif extra := [
            name
            for name in extra
            if is_slip(counts[name], total) and (total > 50 or name in peers[key].absent)
        ]:
            subject = others(total - counts[extra[0]], total - 1)
            yield key, flag("field-shape", f"It has the field {quote(extra[0])}, unlike {subject}.", 0)


def columns(peers: Peers) -> Found:
    """Flags single values. A value gets the first flag that applies to it."""
    table: dict[str, Column] = defaultdict(dict)
    for key, m in peers.items():
        for name, value in m.fields.items():
            table[name][key] = value
    for name, column in table.items():
        if len(column) < 3:
            continue
        filled = {key: value for key, value in column.items() if not is_blank(value)}
        seen = set()
        for key, found in chain(
            _blanks(name, column, filled, peers), _values(name, filled, peers), _invented(name, filled, peers)
        ):
            if key not in seen:
                seen.add(key)
                yield key, found


def records(peers: Peers) -> Found:
    """Flags the values of lists and tables. The records of all the outputs make up one column."""
    table: dict[str, list[tuple[int, Value]]] = defaultdict(list)
    for key, m in peers.items():
        for name, values in m.columns.items():
            table[name] += [(key, value) for value in values]
    for name, cells in table.items():
        column = dict(enumerate(value for _, value in cells))
        filled = {at: value for at, value in column.items() if not is_blank(value)}
        owners = {at: peers[key] for at, (key, _) in enumerate(cells)}
        found: dict[str, dict[int, Flag]] = defaultdict(dict)
        for at, each in chain(_blanks(name, column, filled, owners), _values(name, filled, owners)):
            found[each.kind][cells[at][0]] = each
        ranges = found.pop("field-range", {})
        yield from ranges.items()
        for flags in found.values():  # What is rare among records may still be in many outputs.
            if is_slip(len(flags), len(peers)):
                yield from ((key, each) for key, each in flags.items() if key not in ranges)


def _values(name: str, filled: Column, peers: Peers) -> Found:
    yield from out_of_range(name, filled)
    types = {key: "a list" if name in peers[key].lists else _type(value) for key, value in filled.items()}
    for key, usual, subject in _exceptions(types, 0.25):
        yield key, flag("field-shape", f"Its {quote(name)} is {types[key]}; for {subject} it is {usual}.")
    texts = {key: value for key, value in filled.items() if isinstance(value, str) and types[key] == "text"}
    yield from spellings(name, texts, peers)
    known = {text: _mask(text) for text in set(texts.values())}
    examples = {known[text]: text for text in texts.values()}
    masks = {key: known[text] for key, text in texts.items()}
    for key, usual, subject in _exceptions(masks, 0.2):
        if usual in ("9999-99-99", "9") or ("9" in usual and name in peers[key].absent):
            example = quote(examples[usual])
            why = f"Its {quote(name)} is {quote(texts[key])}; {subject} are written like {example}."
            yield key, flag("field-shape", why, 0.2)


def _blanks(name: str, column: Column, filled: Column, peers: Peers) -> Found:
    """Flags blank fields if they are very few, or up to a quarter if the input has an unused value."""
    blanks = [key for key in column if key not in filled]
    if not blanks or not is_rare(len(blanks), len(column), 0.25) or len(column) < 4:
        return
    share = len(blanks) / len(column)
    learnt = sample(list(filled), 200)
    sorts = {sort_of(str(filled[key])) for key in learnt}
    copied = sum(name in peers[key].absent for key in learnt) < len(learnt) / 4
    required = False
    if copied and "" not in sorts and (share > 0.04 or sorts <= {"email", "link"}):
        if DATE.fullmatch(str(filled[learnt[0]])):  # the input may give all but its year in words
            sorts |= {"4", "6", "7"}
        blanks = [key for key in blanks if not sorts.isdisjoint(peers[key].unused)]
        required = len(blanks) > 0.8 * (len(column) - len(filled))
    if not required and not is_slip(len(blanks), len(column)):
        return
    why = f"Its {quote(name)} is blank; {others(len(filled), len(column) - 1)} have one."
    yield from ((key, flag("field-blank", why, 1 - 4 * share)) for key in blanks)


def _invented(name: str, filled: Column, peers: Peers) -> Found:
    filled = {key: value for key, value in filled.items() if not peers[key].scanned}
    absent = [key for key in filled if name in peers[key].absent]
    if not absent or not is_rare(len(absent), len(filled), 0.22) or len(filled) < 4:
        return
    # A label or a small number is often implied, as EUR is by "€" and 2 by "a pair".
    counts = Counter(filled.values())
    strict = is_rare(len(absent), len(filled), 0.1)
    subject = others(len(filled) - len(absent), len(filled) - 1)
    for key in absent:
        if strict or counts[filled[key]] < 3 or counts[filled[key]] < len(filled) / 20:
            why = f"Its {quote(name)} has {quote(peers[key].absent[name])}, which is not in its input"
            yield key, flag("field-invented", f"{why}; {subject} took theirs from their input.")


def _exceptions(classes: dict[int, str], share: float) -> Iterator[tuple[int, str, str]]:
    """Yields those that are not of the usual class, with that class and who has it."""
    for usual, count in Counter(classes.values()).most_common(1):
        if is_rare(len(classes) - count, len(classes), share):
            subject = others(count, len(classes) - 1)
            yield from ((key, usual, subject) for key, own in classes.items() if own != usual)


def _type(value: Value) -> str:
    return "true or false" if isinstance(value, bool) else "text" if isinstance(value, str) else "a number"


def _mask(text: str) -> str:
    """Returns how a short value is written: "a-9" for INV-2041."""
    if len(text) > 40:
        return ""
    if DATE.fullmatch(text):
        return "9999-99-99"
    if amount := AMOUNT.fullmatch(text):  # a large one has separators, and a round one no fraction
        digits = "9,9" if amount["mark"] == "," else "9"
        text = (
            text[amount.end("sign") : amount.start("whole")] + digits + text[max(map(amount.end, DIGITS)) :]
        )
    return "9" if NUMERAL.fullmatch(text) else RUNS.sub(lambda run: "9" if run[1] else "a", text)
