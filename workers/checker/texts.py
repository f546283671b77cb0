"""Runs the checks on a file's text."""

from collections.abc import Iterator

from coordination.plans.spec import CheckSpec, Words
from coordination.rules.patterns import compile_pattern, forbidden_by, searched_for
from coordination.rules.text import elided
from coordination.rules.word_counts import count_words
from workers.checker.subject import Failure, listed

REGEX_SECONDS = 5.0


def check_text(spec: CheckSpec, path: str, text: str) -> Iterator[Failure]:
    if lacking := [_quote(each) for each in spec.contains or () if each not in searched_for(each, text)]:
        yield Failure("The output lacks a required text", f"{path} must contain:{listed(lacking)}")
    if found := [
        f"{_quote(each)}, on line {_line_of(seen, at)}"
        for each in spec.absent or ()
        for seen in [searched_for(each, text)]
        if (at := seen.find(each)) >= 0
    ]:
        yield Failure("The output holds a forbidden text", f"{path} must not contain:{listed(found)}")
    if spec.matches is not None:
        yield from _check_pattern(spec.matches, path, searched_for(spec.matches, text))
    if spec.words:
        yield from _check_words(spec.words, path, text)


def search(pattern: str, text: str, *, by_line: bool = False) -> bool:
    """Returns whether the pattern occurs in the text.

    Raises TimeoutError where `re` would hold the GIL for ever, and ValueError for a bad pattern.
    """
    compiled = compile_pattern(pattern, by_line=by_line)
    return bool(compiled.search(text, timeout=REGEX_SECONDS, concurrent=True))


def too_slow(path: str) -> Failure:
    reason = f"Matching {path} against a pattern of its checks took over {REGEX_SECONDS:g} s."
    return Failure("A pattern took too long", reason)


def _line_of(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _mismatch(pattern: str, path: str, text: str) -> Failure:
    """Says why a text fails a pattern. If the pattern forbids something, it shows where that is."""
    if forbidden := forbidden_by(pattern):
        compiled = compile_pattern(forbidden, by_line=True)
        if found := compiled.search(text, timeout=REGEX_SECONDS, concurrent=True):
            where = listed([f"{_quote(found[0])}, on line {_line_of(text, found.start())}"])
            reason = f"{path} must have nothing that matches {_quote(forbidden)}:{where}"
            return Failure("The output holds a forbidden text", reason)
    return Failure("The output does not match the pattern", f"Nothing in {path} matches {_quote(pattern)}.")


def _check_pattern(pattern: str, path: str, text: str) -> Iterator[Failure]:
    try:
        if not search(pattern, text, by_line=True):
            yield _mismatch(pattern, path, text)
    except TimeoutError:
        yield too_slow(path)
    except ValueError as error:
        yield Failure("A pattern is not valid", f"Fix the `matches` check in the plan: {error}.", broken=True)


def _check_words(words: Words, path: str, text: str) -> Iterator[Failure]:
    count = count_words(text)
    if words.min is not None and count < words.min:
        yield Failure("Too few words", f"{path} has {count:,} words, and needs at least {words.min:,}.")
    if words.max is not None and count > words.max:
        yield Failure("Too many words", f"{path} has {count:,} words, and may have at most {words.max:,}.")


def _quote(text: str) -> str:
    return f"`{elided(text, 300)}`"
