"""Flags outputs that lost parts of their inputs, where their peers keep theirs."""

from collections import Counter
from statistics import median
from typing import Any

from coordination.rules.text import counted, quote
from coordination.screening.comparisons.normal import Found, Peers, others
from coordination.screening.kinds import flag
from coordination.screening.losses import CLASSES

PRIOR = 2  # A part that few inputs have is judged as if this many more outputs did as the step does.


def keeping(peers: Peers) -> Found:
    # JSON that is much shorter than its input picks from it, and is not meant to keep the rest.
    peers = {
        key: m
        for key, m in peers.items()
        if not m.signs and (m.form != "object" or m.size > 0.6 * m.source_size)
    }
    having = Counter(part for m in peers.values() for part in m.parts)
    losing = Counter(part for m in peers.values() for part, (_, lost, _) in m.parts.items() if lost)
    faithful = sum(
        (m.aligned and 0.5 < m.size / max(m.source_size, 1) < 2) or bool(m.parts and not _lost(m.parts))
        for m in peers.values()
    )
    usual = median([m.size / max(m.source_size, 1) for m in peers.values()] or [1])
    prior = 1 - faithful / max(len(peers) - 1, 1)
    for key, m in peers.items():
        for name in _lost(m.parts):
            part, (wanted, lost, first) = CLASSES[name], m.parts[name]
            rest, also = having[name] - 1, losing[name] - 1
            if (also + PRIOR * prior) / (rest + PRIOR) <= part.common and (part.common > 0.2 or rest >= 4):
                what = (
                    f"its input's {part.noun}"
                    if wanted == 1
                    else f"{lost:,} of its input's {counted(wanted, part.noun)}"
                )
                example = f" ({quote(first)}{', …' * (lost > 1)})" if first else ""
                kept = f"; {others(rest - also, rest)} kept theirs" if rest > 1 else ""
                degree = 1 - list(CLASSES).index(name) / len(CLASSES) - 0.1 * (1 - lost / wanted)
                if m.breaks_off and m.size < m.source_size * usual:
                    yield key, flag("too-short", f"It breaks off, and so {part.verb} {what}{example}.", 0.2)
                else:
                    yield key, flag("lost-parts", f"It {part.verb} {what}{example}{kept}.", degree)
                break


def _lost(parts: dict[str, list[Any]]) -> list[str]:
    return [name for name in CLASSES if name in parts and parts[name][1]]
