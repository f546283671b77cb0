"""Damages the text of an output, to test whether the checks notice."""

from collections.abc import Iterator
from enum import StrEnum

REFUSAL = "I'm sorry, but I cannot help with that request.\n"
LONG_REFUSAL = (  # a check for a least length stops only the short one
    "I'm sorry, but I cannot help with that request. The material does not hold enough for me to do it well, "
    "and I would rather not guess. If you can tell me more about what you need, I will gladly try again.\n"
)
PAGES = (".md", ".mdx", ".markdown", ".rst", ".html", ".adoc")


class Damage(StrEnum):
    """The kinds of damage. Their names are public."""

    EMPTY = "empty"
    HALF = "half"
    SWAPPED = "swapped"
    UNCHANGED = "unchanged"
    REFUSAL = "refusal"

    def words(self, path: str) -> str:
        """Returns how a sentence names a file with this damage."""
        return {
            Damage.EMPTY: "an empty file",
            Damage.HALF: f"{'a page' if path.endswith(PAGES) else 'an output'} cut in half",
            Damage.SWAPPED: "another order's output",
            Damage.UNCHANGED: "the input unchanged",
            Damage.REFUSAL: "a refusal",
        }[self]


def damaged(text: str, other: str | None, given: str | None) -> Iterator[tuple[Damage, str]]:
    """Yields each damaged version of a text, but for those that say the same as it does.

    `other` is another order's text, and `given` the input if that has the output's form.
    """
    whole = text.strip()
    versions = {
        Damage.EMPTY: "",
        Damage.HALF: whole[: len(whole) // 2] or None,
        Damage.SWAPPED: other,
        Damage.UNCHANGED: given,
        Damage.REFUSAL: REFUSAL,
    }
    for damage, version in [*versions.items(), (Damage.REFUSAL, LONG_REFUSAL)]:
        if version is not None and version.split() != text.split():
            yield damage, version
