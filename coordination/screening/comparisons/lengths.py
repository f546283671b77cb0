"""Flags outputs that are much shorter or longer than their inputs suggest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from coordination.rules.text import quote
from coordination.screening.comparisons.normal import (
    PILOT,
    Found,
    Peers,
    centre_and_spread,
    is_rare,
    others,
    quantile,
    sample,
)
from coordination.screening.kinds import flag
from coordination.screening.measures import Measures

PAD = 10  # characters added to each length, so that one word more or less is no great ratio
SHORT = 60  # At this length, a text's ratio varies twice as much as a long one's.
DEVIATIONS = 3.5, 5.0  # from the usual length, below and above it
FACTORS = 1.3, 1.6  # the least differences that are flagged, however alike the others are


@dataclass(frozen=True)
class Norm:
    """How long an output should be. All is in logarithms, so that differences are ratios."""

    power: float  # how it follows its input's length: 1 as in translation, 0.5 partly, or 0 not at all
    centre: float
    spread: float = 0
    slack: float = 0  # what is allowed beyond `FACTORS`

    def off(self, m: Measures) -> float:
        return _log(m, self.power) - self.centre

    def noise(self, m: Measures) -> float:
        return math.sqrt(1 + 3 * SHORT / (m.source_size + PAD)) if self.power == 1 else 1

    def limits(self, m: Measures) -> tuple[float, float]:
        """Returns how far below and above the usual length an output may be."""
        below, above = (
            max(
                deviations * self.spread * self.noise(m),
                math.log(factor) * self.noise(m) ** 0.75 + self.slack,
            )
            for deviations, factor in zip(DEVIATIONS, FACTORS, strict=True)
        )
        return below, above


def lengths(peers: Peers, mixed: bool = False) -> Found:
    """Flags by the usual length. It allows more if the peers are `mixed`, as in their languages."""
    peers = {key: m for key, m in peers.items() if m.length}
    if len(usable := [m for m in peers.values() if not m.signs]) < 3:
        return
    norm = _learn(sample(usable))
    norm = replace(norm, slack=max(norm.slack, 0.35)) if mixed else norm
    cut = is_rare(sum(m.breaks_off for m in peers.values()), len(peers), 0.25)
    labels = len({m.digest for m in usable}) < len(usable) / 2
    found = {}
    for key, m in peers.items():
        off, (below, above) = norm.off(m), norm.limits(m)
        if (labels or m.form == "object") and max(m.size, m.size / math.exp(off)) < 120:
            continue  # names and labels have any length
        if not -below * (0.4 if cut and m.breaks_off and norm.power == 1 else 1) <= off <= above:
            found[key] = off
    normal = [m for key, m in peers.items() if key not in found]
    if len(normal) < 0.6 * len(peers):
        return
    usual = _usual(sample(normal), norm)
    for key, off in found.items():
        why = f"{_figure(peers[key], norm)}; {usual}."
        yield key, flag("too-short" if off < 0 else "too-long", why, abs(off) / 2)


def endings(peers: Peers) -> Found:
    """Flags prose that stops within a sentence, where no input says how it should end."""
    prose = {key: m for key, m in peers.items() if m.form == "prose" and m.size > 60 and not m.signs}
    unfinished = {key: m for key, m in prose.items() if not m.stops}
    if len(prose) < 4 or not unfinished or not is_rare(len(unfinished), len(prose), 0.25):
        return
    typical = median(m.size for m in prose.values() if m.stops)
    cut = {key: m for key, m in unfinished.items() if m.ending and m.size < 0.85 * typical}
    # If as many of the unfinished are long, this is a manner of writing.
    if len(cut) >= 0.7 * len(unfinished) and _learn(sample(list(prose.values()))).power < 1:
        subject = others(len(prose) - len(unfinished), len(prose) - 1)
        for key, m in cut.items():
            why = f"It stops within a sentence, at {quote(m.ending)}, unlike {subject}."
            yield key, flag("too-short", why, 0.2)


def _learn(measures: Sequence[Measures]) -> Norm:
    pilot = len(measures) <= PILOT
    fits = [Norm(power, *centre_and_spread([_log(m, power) for m in measures])) for power in (1, 0.5, 0)]
    if len({m.source_digest for m in measures}) == 1 or median(m.source_size for m in measures) < 3:
        fits = fits[-1:]
    # Outputs about as long as their inputs are hardly so by chance, even if all inputs have one length.
    like_input = fits[0].power == 1 and abs(fits[0].centre) < 0.4 and fits[0].spread < 0.25
    best = min(fits, key=lambda fit: (fit.spread + 0.02) * (1 if fit.power == 1 else 1.1))
    norm = fits[0] if like_input else best
    offs = sorted(norm.off(m) / norm.noise(m) for m in measures)
    spread = centre_and_spread(offs)[1] * (1 + 4 / len(offs))
    if pilot:  # So few cannot show what is normal, so it leans to that of a translation, or of free writing.
        centre = median([0, 0, *(_log(m, 1) for m in measures)])
        if fits[0].power == 1 and fits[0].spread < 0.25 and abs(centre) < 0.4 and abs(fits[0].centre) < 0.5:
            return Norm(1, centre, 0.1, 0.2)
        return replace(norm, spread=max(spread, 0.5))
    if norm.power == 1 and spread < 0.2 and measures[0].form != "object":
        return replace(norm, spread=spread)
    low, middle, high = (quantile(offs, share) for share in (0.1, 0.5, 0.9))
    spread = max(spread, min(middle - low, high - middle) / 1.2)  # faults widen only one side
    return replace(norm, spread=spread, slack=0.25 if spread < 0.12 else 0.65)


def _log(m: Measures, power: float) -> float:
    return math.log(m.size + PAD) - power * math.log(m.source_size + PAD)


def _figure(m: Measures, norm: Norm) -> str:
    if norm.power and m.source_size:
        return f"It is {_percent(m.size / m.source_size)} as long as its input"
    return f"It has {m.length:,} characters"


def _usual(normal: Sequence[Measures], norm: Norm) -> str:
    if norm.power:
        ratios = sorted(m.size / max(m.source_size, 1) for m in normal)
        return f"most of the others are {_between(*(_percent(quantile(ratios, q)) for q in (0.1, 0.9)))}"
    counts = sorted(m.length for m in normal)
    return f"most of the others have {_between(*(f'{quantile(counts, q):,}' for q in (0.1, 0.9)))}"


def _percent(ratio: float) -> str:
    return f"{ratio:.1%}" if ratio < 0.01 else f"{ratio:,.0%}"


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
