"""Screens the outputs of one step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from random import Random
from typing import TypeVar

from coordination.screening import groups
from coordination.screening.comparisons import columns, keeping, languages, lengths, remarks
from coordination.screening.comparisons.normal import SAMPLE, Found, Peers
from coordination.screening.kinds import KINDS, Flag
from coordination.screening.measures import Measures

Id = TypeVar("Id")

RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
IN_THE_STEP = [remarks.empty, remarks.signs]
IN_A_GROUP = [
    remarks.added,
    remarks.unchanged,
    remarks.duplicates,
    lengths.endings,
    keeping.keeping,
    columns.documents,
    columns.names,
    columns.columns,
    columns.records,
]


def screen(measures: Mapping[Id, Measures]) -> dict[Id, list[Flag]]:
    """Returns the flags of the outputs that have any. One fault gives one flag, which names its cause."""
    ids = list(measures)
    Random(0).shuffle(ids)  # so that the first of any group are a fair sample of it
    found: dict[Id, list[Flag]] = defaultdict(list)
    for index, flag in _compare({index: measures[key] for index, key in enumerate(ids)}):
        found[ids[index]].append(flag)
    flags = {key: _causes(found[key]) for key in measures if key in found}
    return flags | dict(_naming_twins(flags, measures))


def _naming_twins(
    flags: Mapping[Id, list[Flag]], measures: Mapping[Id, Measures]
) -> Iterator[tuple[Id, list[Flag]]]:
    """Yields the duplicates' flags, naming another order with that output: an unflagged one, if any."""
    copies = {key: each[0] for key, each in flags.items() if each[0].kind == "duplicate"}
    alike: dict[str, list[Id]] = {measures[key].digest: [] for key in copies}
    for key in sorted((key for key, m in measures.items() if m.digest in alike), key=copies.__contains__):
        alike[measures[key].digest].append(key)
    for key, flag in copies.items():
        keys = alike[measures[key].digest]
        more = f" and {len(keys) - 2:,} more" * (len(keys) > 2)
        twin = next(other for other in keys if other != key)
        yield key, [replace(flag, why=f"It is the same as the output of {twin}{more}.")]


def _compare(step: Peers) -> Found:
    yield from remarks.unread(step)
    if not (step := {key: m for key, m in step.items() if m.form}):
        return
    for compare in IN_THE_STEP:
        yield from compare(step)
    loners: dict[int, Measures] = {}
    for group in groups.split(step):
        if len(group) < min(groups.SMALLEST, len(step)):
            loners |= group
            continue
        foreign = dict(chain(languages.vocabulary(group), languages.scripts(group)))
        loners |= {key: group[key] for key in groups.own_languages(group, foreign)}
        yield from ((key, flag) for key, flag in foreign.items() if key not in loners)
        if peers := {key: m for key, m in group.items() if key not in loners}:
            yield from _in_a_group(peers)
    if loners:  # They are held against the whole step, which cannot tell what their language should be.
        peers = dict(islice(step.items(), max(SAMPLE, 5 * len(loners)))) | loners
        yield from (found for found in _in_a_group(peers, mixed=True) if found[0] in loners)


def _in_a_group(peers: Peers, mixed: bool = False) -> Found:
    yield from lengths.lengths(peers, mixed)
    for compare in IN_A_GROUP:
        yield from compare(peers)


def _causes(flags: list[Flag]) -> list[Flag]:
    """Drops the flags that follow from another. Those of different fields do not."""
    worst = {flag.kind: flag for flag in sorted(flags, key=lambda flag: flag.severity)}
    first = worst[min(worst, key=RANKS.__getitem__)]
    if not first.kind.startswith("field-"):
        return [first]
    return sorted((f for f in worst.values() if f.kind.startswith("field-")), key=lambda f: -f.severity)
