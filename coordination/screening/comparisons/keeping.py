"""Flags outputs that lost parts of their inputs, where their peers keep theirs."""

from collections import Counter
from statistics import median

from coordination.rules.text import counted, quote
from coordination.screening.comparisons.normal import Found, Peers, allowed, others
from coordination.screening.kinds import flag
from coordination.screening.losses import CLASSES
from coordination.screening.measures import Measures

PRIOR = 2  # A part that few inputs have is judged as if this many more outputs did as the step does.


def keeping(peers: Peers) -> Found:
    # Data that is much shorter than its input picks from it, and is not meant to keep the rest.
    peers = {
        key: m for key, m in peers.items() if not m.signs and (m.form in ("prose", "code") or _ratio(m) > 0.6)
    }
    losses = {key: [name for name, (_, lost, _) in m.parts.items() if lost] for key, m in peers.items()}
    if not (losing := Counter(name for names in losses.values() for name in names)):
        return
    having = Counter(name for m in peers.values() for name in m.parts)
    faithful = sum(
        bool(m.parts and not losses[key]) or (m.aligned and 0.5 < _ratio(m) < 2) for key, m in peers.items()
    )
    prior = 1 - faithful / max(len(peers) - 1, 1)
    kept = [name for name in CLASSES if _is_kept(name, losing[name] - 1, having[name] - 1, prior)]
    usual = median(map(_ratio, peers.values()))
    for key, m in peers.items():
        if not (name := next((name for name in kept if name in losses[key]), "")):
            continue
        if m.breaks_off and _ratio(m) < usual:
            yield key, flag("too-short", f"It breaks off, and so {_loss(m, name)}.", 0.2)
        else:
            rest = having[name] - 1
            unlike = f"; {others(having[name] - losing[name], rest)} kept theirs" if rest > 1 else ""
            degree = 1 - list(CLASSES).index(name) / len(CLASSES)
            yield key, flag("lost-parts", f"It {_loss(m, name)}{unlike}.", degree)


def _is_kept(name: str, losing: int, having: int, prior: float) -> bool:
    """Returns whether the others keep a class of part. A doubtful class needs more of them."""
    common = CLASSES[name].common
    if having < (0 if common > 0.2 else int(0.5 / common)):
        return False
    return (losing + PRIOR * prior) / (having + PRIOR) <= allowed(common, having)


def _loss(m: Measures, name: str) -> str:
    part, (wanted, lost, first) = CLASSES[name], m.parts[name]
    what = (
        f"{lost:,} of its input's {counted(wanted, part.noun)}" if wanted > 1 else f"its input's {part.noun}"
    )
    example = f" ({quote(first)}{', …' * (lost > 1)})" if first else ""
    return f"{part.verb} {what}{example}"


def _ratio(m: Measures) -> float:
    return m.size / max(m.source_size, 1)
