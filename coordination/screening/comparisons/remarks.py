"""Flags what an output says or is, unless the step's outputs are mostly like that."""

from collections import Counter, defaultdict

from coordination.rules.text import quote, some
from coordination.screening.comparisons.normal import PILOT, Found, Peers, is_rare, others, quantile
from coordination.screening.kinds import flag
from coordination.screening.measures import Measures

SENTENCES = {
    "refusal": "It opens with a refusal: {}.",
    "chat": "It has words around the work: {}.",
    "elision": "It has a remark in place of a part: {}.",
    "loop": "It says the same words over and over: {}.",
}
SHORT_ANSWER = 25  # Many orders may rightly give the same one.


def signs(peers: Peers) -> Found:
    counts = Counter(sign for m in peers.values() for sign in m.signs)
    for key, m in peers.items():
        for sign in m.signs.keys() & SENTENCES.keys():
            if counts[sign] <= max(PILOT * (len(peers) <= PILOT), len(peers) / 2):
                yield key, flag(sign, SENTENCES[sign].format(quote(m.signs[sign])))


def unread(peers: Peers) -> Found:
    """Flags every such output, since not reading an input is never normal."""
    for key, m in peers.items():
        if m.unread:
            yield key, flag("unread-input", f"The agent never managed to read {some(m.unread, 3)}.")


def empty(peers: Peers) -> Found:
    blank = [key for key, m in peers.items() if not m.length]
    if len(blank) <= len(peers) / 2:
        subject = others(len(peers) - len(blank), len(peers) - 1)
        has_inputs = any(m.source_size for m in peers.values())
        for key in blank:
            if peers[key].source_size or not has_inputs:  # nothing may rightly come of nothing
                yield key, flag("empty", f"It is empty, unlike {subject}.")


def added(peers: Peers) -> Found:
    """Flags words around the work by their place alone, in any language."""
    objects = sum(m.form == "object" for m in peers.values())
    aligned = sum(m.aligned for m in peers.values())
    remarks = sum(bool(m.remark) for m in peers.values())
    unusual = is_rare(remarks, len(peers), 0.25) and aligned >= 0.7 * (len(peers) - remarks)
    for key, m in peers.items():
        if objects >= len(peers) / 2 and (words := m.signs.get("around-json")):
            yield key, flag("chat", f"It has words around the JSON: {quote(words)}.")
        elif unusual and m.remark:
            yield key, flag("chat", f"It has a remark that its input lacks: {quote(m.remark)}.", 0.2)


def unchanged(peers: Peers) -> Found:
    """Flags a copy of the input and, where the others rewrite theirs, an output that is largely one."""
    worded = {key: m for key, m in peers.items() if m.word_count >= 2}
    copies = {key for key, m in worded.items() if "copy" in m.signs}
    shares = sorted(m.copied for key, m in worded.items() if key not in copies) or [0]
    usual, high = quantile(shares, 0.35), quantile(shares, 0.6)
    rewrites = usual < 0.3
    if (rewrites and len(peers) <= PILOT) or is_rare(len(copies), len(worded), 0.5 if rewrites else 0.3):
        rest = len(worded) - len(copies)
        unlike = f", unlike {others(rest, len(worded) - 1)}" if rest else ""
        for key in copies:
            yield key, flag("unchanged", f"It is the same as its input{unlike}.", _weight(worded[key]))
    if len(shares) < 3 or not rewrites:
        return
    for key, m in worded.items():
        if key in copies or m.word_count < 4 or m.size < m.source_size / 2:
            continue
        partly = m.form == "prose" and m.copied >= max(
            0.25 + 6 / m.word_count, high + 5 * (high - usual) + 0.2
        )
        if partly or m.copied >= 0.95 + high:
            why = f"{m.copied:.0%} of its wording is its input's; about {usual:.0%} is usual."
            yield key, flag("unchanged", why, m.copied * _weight(m) - 0.1)


def duplicates(peers: Peers) -> Found:
    """Flags equal outputs of different orders, but spares the one that clearly belongs to its input."""
    alike = defaultdict(list)
    for key, m in peers.items():
        if m.size >= SHORT_ANSWER:
            alike[m.digest].append(key)
    # Equal inputs may rightly give equal outputs, unless all have one input and differ in their tasks.
    sources = {key: m.source_digest for key, m in peers.items()}
    if len(set(sources.values())) == 1:
        sources = {key: str(key) for key in peers}
    sets = [keys for keys in alike.values() if len({sources[key] for key in keys}) > 1]
    answers = {(m.digest, sources[key]) for key, m in peers.items() if m.length and not m.signs}
    if not is_rare(len(answers) - len({digest for digest, _ in answers}), len(peers), 0.25):
        return  # as a classifier's answers are
    for keys in sets:
        fits = {key: _fit(peers[key]) for key in keys}
        best = max(fits, key=fits.__getitem__)
        rivals = [key for key in keys if sources[key] != sources[best]]
        clear = fits[best] > max(fits[key] for key in rivals) + 0.05
        if all(peers[key].shared == 1 and "copy" not in peers[key].signs for key in keys):
            continue  # each input holds these very words
        for key in rivals if clear else keys:
            yield key, flag("duplicate", "", 0.7 if clear else 0.3)  # `screen` knows the orders' names


def _weight(m: Measures) -> float:
    return m.word_count / (m.word_count + 10)


def _fit(m: Measures) -> float:
    """Scores how well an output suits its input."""
    lost = sum(lost / wanted for wanted, lost, _ in m.parts.values())
    lengths = min(m.size, m.source_size) / max(m.size, m.source_size)
    return 2 * m.shared - 0.2 * lost - 0.2 * len(m.absent) + 0.4 * lengths * m.aligned
