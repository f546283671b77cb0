"""Makes a documentation site and its translation, with silent faults in some pages.

The pages are docstrings of Python's standard library. The translation swaps each word for a made-up one, so
it keeps a page's structure and code, as a real one does.
"""

import ast
import random
import re
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

CODE = re.compile(r"(```.*?```|`[^`\n]+`|\(https://[^)]+\))", re.DOTALL)
SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in ("a", "e", "i", "o", "u", "ä", "en")]
FAULTS: dict[str, Callable[[str, str], str]] = {
    "cut off": lambda page, good: good[: len(good) * 2 // 5],
    "left in English": lambda page, good: page,
    "a chatty opening": lambda page, good: f"Sure! Here is the translation of the page:\n\n{good}",
    "a lost code block": lambda page, good: re.sub(r"```.*?```\n*", "", good, count=1, flags=re.DOTALL),
    "a refusal": lambda page, good: "I'm sorry, but I can't translate this page.\n",
}


def pages(count: int) -> list[str]:
    found = list(islice(dict.fromkeys(_pages()), count))
    assert len(found) == count, f"This Python's library has only {len(found)} such docstrings."
    return found


def _pages() -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if {"site-packages", "lib2to3", "test", "idle_test"}.isdisjoint(path.relative_to(library).parts):
            yield from _pages_of(path.stem, ast.parse(path.read_bytes()))


def _pages_of(module: str, tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and len(text := ast.get_docstring(node) or "") > 20:
            call = f"```python\n{node.name}({ast.unparse(node.args)})\n```"
            link = f"See [the module's own page](https://example.org/{module}) for more."
            yield f"# The function `{node.name}`\n\n{text}\n\n## How to call it\n\n{call}\n\n{link}\n"


def translated(page: str) -> str:
    parts = CODE.split(page)
    parts[::2] = [re.sub(r"\b[A-Za-z][a-z]*\b", lambda found: _word(found[0]), text) for text in parts[::2]]
    return "".join(parts)


@cache
def _word(word: str) -> str:
    made = "".join(random.Random(word.lower()).choices(SYLLABLES, k=(len(word) + 1) // 2))
    return made.capitalize() if word[0].isupper() else made


def faults_of(count: int, share: float, seed: int) -> dict[int, str]:
    """Returns the kind of fault of each faulty page, by its number."""
    draw = random.Random(seed)
    return {n: draw.choice(list(FAULTS)) for n in draw.sample(range(count), round(count * share))}
