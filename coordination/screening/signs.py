"""Faults that show in one output, with no peers to compare it with.

Each function takes the input and the output, and returns the words that give the fault away, or "".
Flags and the `avoids` check both use these, so they agree.
"""

import re
from collections.abc import Callable, Iterator

from coordination.screening import layout, parts, phrases
from coordination.screening.cases import clean
from coordination.screening.fields import parse, plain
from coordination.screening.words import excerpt, size, words

EDGE = 300  # characters at the start or the end, where a model speaks for itself
QUOTED = re.compile(
    r'"[^"\n]{1,200}"|“[^“”\n]{1,200}[”"]|„[^“\n]{1,200}“|«[^»\n]{1,200}»|「[^」\n]{1,200}」|`[^`\n]+`'
)
MARKS = " \t#/*<>!-;%_()[]{}.…"
BRACKETED = re.compile(r"[*_]*(?:[(\[]|<!--|/\*|\{/\*|//|#(?!#)|--\s|\.\.\.|…)")
DOTS = re.compile(r"[*_]*(?:[(\[]|<!--|/\*|//|#) ?(?:\.\.\.|…)|(?:\.\.\.|…) ?[(\[]")
HINTS = re.compile(r"rest[ eo]|remain|everything|for (?:brev|len|spa)|due to|осталь|其余|以下|생략")
STUTTER = re.compile(r"([^\W\d_]{1,12}?)\1{19}")


def refusal(source: str, output: str) -> str:
    """Finds a refusal in the first sentences, in those under the title, or in those of a JSON field."""
    said = plain(output)
    firsts = [text.partition("\n\n")[0] for text in (said, layout.body(said))]
    for text in said.split("\n\n", 20)[:20] if parse(output) else dict.fromkeys(firsts):
        start = text[:EDGE]
        found = phrases.REFUSAL.search(_lower(QUOTED.sub(" ", start)).lstrip("#/*_ "))
        if found and found.start() < EDGE / 2 and not start.startswith((">", "```")):
            given = plain(source)
            opening = _lower(given[:EDGE] + layout.body(given)[:EDGE])
            if found[0] not in _lower(given) and not _may_be_rendered(opening, source, output):
                return start
    return ""


def chat(source: str, output: str) -> str:
    """Finds a remark to the reader before or after the work, or a code fence around all of it."""
    source, output = clean(source).strip(), clean(output).strip()
    if not output or parse(output) is not None:
        return ""
    if opening := _opening(source, output) or _opening(layout.body(source), layout.body(output)):
        return opening
    first = _first_line(output)
    last = output[-EDGE:].rpartition("\n\n")[2]
    found = phrases.CLOSING.search(_lower(last))
    if found and not last.endswith("```") and not phrases.OFFER.search(_lower(source[-2 * EDGE :])):
        return last[found.start() :]
    return first if first.startswith("```") and output.endswith("```") and _is_wrapped(source, output) else ""


def elision(source: str, output: str) -> str:
    """Finds a remark that stands for a part, such as "the rest is unchanged"."""
    source, output = plain(source), plain(output)
    given = set(source.split("\n"))
    new = [line for line in output.split("\n") if line not in given]
    if not (found := list(_elisions(new))):
        return ""
    # A remark of the input's own may have been translated.
    return found[-1] if len(found) > len(list(_elisions(list(given - set(output.split("\n")))))) else ""


def loop(source: str, output: str) -> str:
    """Finds words that are repeated on end, far more than any of the input's."""
    tokens = words(text := excerpt(plain(output)))
    for word in (token for token in tokens if len(token) >= 20):
        if (stutter := STUTTER.search(word)) and stutter[1] * 5 not in source.lower():
            return f"{stutter[1] * 3}…"
    times, unit = _longest_repeat(tokens)
    if not times or times < 2 * _longest_repeat(words(excerpt(plain(source))))[0]:
        return ""
    return _as_written(unit, text)


def copy(source: str, output: str) -> str:
    """Finds that the output is the input, but for line ends and the layout of JSON."""
    source, output = clean(source).strip(), clean(output).strip()
    same = source == output or ((document := parse(output)) is not None and document == parse(source))
    return output[:EDGE] if same else ""


SIGNS: dict[str, Callable[[str, str], str]] = {
    "refusal": refusal,
    "chat": chat,
    "elision": elision,
    "loop": loop,
    "copy": copy,
}


def _lower(text: str) -> str:
    return text.lower().replace("’", "'")


def _first_line(text: str) -> str:
    return text[:EDGE].partition("\n")[0].strip("*_ ")


def _opening(source: str, output: str) -> str:
    """Returns a first line that announces the work, unless the input has such a line of its own."""
    first, given = _first_line(output), _first_line(source)
    announced = given.endswith((":", "：")) and output.count("\n") <= source.count("\n")
    is_own = phrases.OPENING.search(_lower(first)) and not phrases.OPENING.search(_lower(given))
    return first if is_own and not announced and first not in source else ""


def _may_be_rendered(opening: str, source: str, output: str) -> bool:
    """Returns whether the input opens with a regret of its own, and the output is about as long."""
    return bool(phrases.REGRET.search(opening)) and 0.6 < size(output) / size(source) < 1.7


def _is_wrapped(source: str, output: str) -> bool:
    """Returns whether a fence holds JSON or a whole page, which no reader of the file expects."""
    language, _, body = output[3:-3].partition("\n")
    return not source.startswith("```") and (
        language.strip("` ") in ("markdown", "md") or parse(body) is not None or _holds(body, source)
    )


def _holds(body: str, source: str) -> bool:
    lines = set(source.split("\n"))
    return not parts.code_blocks(source) and len(lines & set(body.split("\n"))) > max(2, len(lines) / 2)


def _elisions(lines: list[str]) -> Iterator[str]:
    for line in lines:
        end = line.strip()[-EDGE:]
        lower = _lower(end)
        aside = len(end) < 120 and BRACKETED.match(end)
        if aside and (DOTS.match(end) or phrases.ASIDE.search(lower.strip(MARKS))):
            yield end
        elif HINTS.search(lower) and (found := phrases.ELISION.search(lower)):
            yield end[max(0, found.start() - 20) :]


def _longest_repeat(tokens: list[str]) -> tuple[int, list[str]]:
    """Returns how often the most repeated run of words comes on end, and that run. Small repeats give 0."""
    best: tuple[int, list[str]] = (0, [])
    seen: dict[tuple[str, ...], int] = {}
    period = run = 0
    for at, three in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False), 2):
        if period and tokens[at] == tokens[at - period]:
            run += 1
            if at + 1 == len(tokens) or tokens[at + 1] != tokens[at + 1 - period]:
                times = run // period + 1
                if times > max(2, best[0]) and _is_loop(
                    times, unit := tokens[at - run - period + 1 : at - run + 1]
                ):
                    best = times, unit
        else:
            period, run = at - seen.get(three, at), 3
        seen[three] = at
    return best


def _as_written(unit: list[str], text: str) -> str:
    """Returns the start of a loop with its own case and punctuation."""
    pattern = r"[\W_]{0,20}+".join(map(re.escape, (unit * 3)[:30]))
    return f"{found[0]}…" if (found := re.search(pattern, text, re.I)) else " ".join(unit)


def _is_loop(times: int, unit: list[str]) -> bool:
    letters = size("".join(word for word in unit if not word.isdigit()))
    return letters >= 30 or (times >= 4 and times * letters >= 40) or (times >= 10 and letters > 1)
