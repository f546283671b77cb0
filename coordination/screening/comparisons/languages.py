"""Flags outputs in another script or language than their peers. It knows no language: it learns theirs."""

from collections import Counter
from statistics import median

from coordination.screening.comparisons.normal import Found, Peers, is_rare, others, quantile, sample
from coordination.screening.kinds import flag
from coordination.screening.measures import Measures

COMMON = 60  # words that stand for the peers' language
LETTERS = 8


def main_script(m: Measures) -> str:
    """Returns the script of the words that an output added, or "" if they are too few to tell."""
    if (total := sum(m.scripts.values())) < LETTERS:
        return ""
    if m.scripts.get("Japanese", 0) > total / 10:  # Japanese also has Chinese characters
        return "Japanese"
    if m.scripts.get("Chinese", 0) > total / 4:
        return "Chinese" if m.scripts["Chinese"] >= 15 else ""
    return max(m.scripts, key=lambda name: (m.scripts[name] * (1 if name == "Latin" else 3), name))


def scripts(peers: Peers) -> Found:
    mains = {key: script for key, m in peers.items() if (script := main_script(m))}
    if not mains:
        return
    usual, count = Counter(mains.values()).most_common(1)[0]
    if not is_rare(len(mains) - count, len(mains), 0.3):
        return
    subject = others(count, len(mains) - 1)
    present = Counter(name for m in peers.values() for name in m.scripts)
    for key, script in mains.items():
        m = peers[key]
        if script != usual and (script != "Latin" or m.scripts[script] >= 2 * LETTERS):
            yield key, flag("language", f"It is in {script} script; {subject} are in {usual} script.", 0.9)
        elif stray := [n for n in m.scripts if n not in ("Latin", "Greek") and present[n] <= len(peers) / 50]:
            why = f"It has {stray[0]} letters that are not from its input; {subject} are in {usual} script."
            yield key, flag("language", why, 0)


def vocabulary(peers: Peers) -> Found:
    """Flags an output that lacks its peers' common words, and sooner if it has those of the inputs."""
    texts = {key: words for key, m in peers.items() if len(words := m.words.split()) >= 6}
    learnt = sample(list(texts))
    if len(learnt) < 3:
        return
    counts = Counter(word for key in learnt for word in texts[key])
    least = 2 if len(learnt) < 20 else 3
    own = _common(counts, least)
    given = Counter(word for key in learnt for word in peers[key].source_words.split())
    ordinary = _common(given, least)
    theirs = {word for word in ordinary if given[word] > 3 * counts[word]}
    own -= theirs
    # What a fifth of the outputs have in common may be the wrong language, so learn again without them.
    typical = sorted(learnt, key=lambda key: _share(texts[key], own))[len(learnt) // 4 :]
    own = _common(Counter(word for key in typical for word in texts[key]), least) - theirs
    shares = sorted(_share(texts[key], own) for key in learnt)
    usual, low = quantile(shares, 0.5), quantile(shares, 0.3)
    plain = median(_share(peers[key].source_words.split(), ordinary) for key in learnt) + 0.01
    translated = median(peers[key].shared for key in learnt) < 0.7  # a summary takes its input's words
    if low < 0.1:
        return
    for key, words in texts.items():
        hits, foreign = len(own.intersection(words)), len(theirs.intersection(words))
        # A list of names has few common words in any language, and its input shows that.
        expected = (
            low * len(words) * min(1, (_share(peers[key].source_words.split(), ordinary) + 0.01) / plain)
        )
        if translated and foreign >= 4 and foreign >= 4 * hits and hits < expected / 2:
            why = f"It has {foreign} of the words that are common in the inputs, and {hits} of the outputs'."
            yield key, flag("language", why, 0.6)
        elif peers[key].form == "prose" and hits <= (expected - 5) / 2.5 and peers[key].copied < 0.5:
            why = f"{hits / len(words):.0%} of its main words are common in the step; {usual:.0%} is usual."
            yield key, flag("language", why, 0.4)


def _common(counts: Counter[str], least: int) -> set[str]:
    return {word for word, count in counts.most_common(COMMON) if count >= least}


def _share(words: list[str], common: set[str]) -> float:
    return len(common.intersection(words)) / max(len(words), 1)
