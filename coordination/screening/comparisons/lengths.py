"""Flags outputs that are much shorter or longer than their inputs suggest."""

import math
from dataclasses import dataclass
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
SHORT_DEVIATIONS, LONG_DEVIATIONS = 3.5, 5.0
SHORT_FACTOR, LONG_FACTOR = 1.3, 1.6  # the least differences that are flagged, however alike the others are


@dataclass(frozen=True)
class Norm:
    """How an output's length follows its input's: fully as in translation, partly, or not at all."""

    power: float
    centre: float
    spread: float

    @classmethod
    def of(cls, measures: list[Measures]) -> "Norm":
        fits = [cls(power, *centre_and_spread([_log(m, power) for m in measures])) for power in (1, 0.5, 0)]
        if len({m.source_digest for m in measures}) == 1 or median(m.source_size for m in measures) < 3:
            return fits[-1]
        lean = 1.5 if len(measures) <= PILOT else 1.1  # a few outputs fit anything by chance
        best = min(fits, key=lambda fit: (fit.spread + 0.02) * (1 if fit.power == 1 else lean))
        if (not best.power or len(measures) <= PILOT) and abs(fits[0].centre) < 0.4 and fits[0].spread < 0.2:
            return fits[0]  # as long as their inputs, which is hardly chance
        return best

    def off(self, m: Measures) -> float:
        """Returns the logarithm of how many times longer than expected an output is."""
        return _log(m, self.power) - self.centre


def lengths(peers: Peers, mixed: bool = False) -> Found:
    """Flags by the ratio to the input. It allows more if the peers are `mixed`, as in their languages."""
    peers = {key: m for key, m in peers.items() if m.length}
    usable = [m for m in peers.values() if not m.signs]
    if len(usable) < 3:
        return
    learnt = list(sample(usable))
    norm = Norm.of(learnt)
    spread = centre_and_spread([norm.off(m) / _noise(m, norm) for m in learnt])[1] * (1 + 4 / len(learnt))
    if norm.power == 1 and len(learnt) <= PILOT and abs(norm.centre) < 0.4:
        spread = min(spread, 0.1)  # so few cannot show a spread, and this is that of a translation
    close = norm.power == 1 and spread < 0.25 and learnt[0].form != "object"
    slack = (0.35 if mixed else 0.2 if len(peers) <= PILOT else 0) if close else 0.65
    cut = is_rare(sum(m.breaks_off for m in peers.values()), len(peers), 0.25)
    found = {}
    for key, m in peers.items():
        off, noise = norm.off(m), _noise(m, norm)
        if m.form == "object" and max(m.size, m.size / math.exp(off)) < 150:
            continue  # names and labels have any length
        short = max(SHORT_DEVIATIONS * spread * noise, math.log(SHORT_FACTOR) + slack)
        long = max(LONG_DEVIATIONS * spread * noise, math.log(LONG_FACTOR) + slack)
        if not -short * (0.4 if cut and m.breaks_off else 1) <= off <= long:
            found[key] = off
    normal = [m for key, m in peers.items() if key not in found]
    if len(normal) < 0.6 * len(peers):
        return
    usual = _usual(list(sample(normal)), norm)
    for key, off in found.items():
        yield (
            key,
            flag(
                "too-short" if off < 0 else "too-long", f"{_figure(peers[key], norm)}; {usual}.", abs(off) / 2
            ),
        )


def endings(peers: Peers) -> Found:
    """Flags prose that stops within a sentence, in a step whose outputs do not follow an input's layout."""
    prose = {key: m for key, m in peers.items() if m.form == "prose" and m.size > 60}
    unfinished = [key for key, m in prose.items() if not m.stops]
    if len(prose) < 4 or not is_rare(len(unfinished), len(prose), 0.2):
        return
    typical = median(m.size for m in prose.values())
    if Norm.of(list(sample(list(prose.values())))).power == 1:
        return
    subject = others(len(prose) - len(unfinished), len(prose) - 1)
    for key in unfinished:
        if (m := prose[key]).size < 0.9 * typical and (m.ending[-1:].isalpha() or m.ending.endswith(",")):
            yield (
                key,
                flag(
                    "too-short", f"It stops within a sentence, at {quote(m.ending)}, unlike {subject}.", 0.2
                ),
            )


def _log(m: Measures, power: float) -> float:
    return math.log(m.size + PAD) - power * math.log(m.source_size + PAD)


def _noise(m: Measures, norm: Norm) -> float:
    return math.sqrt(1 + 3 * SHORT / (m.source_size + PAD)) if norm.power == 1 else 1


def _figure(m: Measures, norm: Norm) -> str:
    if norm.power and m.source_size:
        return f"It is {_percent(m.size / m.source_size)} as long as its input"
    return f"It has {m.length:,} characters"


def _usual(normal: list[Measures], norm: Norm) -> str:
    if norm.power:
        ratios = sorted(m.size / max(m.source_size, 1) for m in normal)
        return f"most of the others are {_between(*(_percent(quantile(ratios, q)) for q in (0.1, 0.9)))}"
    counts = sorted(m.length for m in normal)
    return f"most of the others have {_between(*(f'{quantile(counts, q):,}' for q in (0.1, 0.9)))}"


def _percent(ratio: float) -> str:
    return f"{ratio:.1%}" if ratio < 0.01 else f"{ratio:,.0%}"


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
