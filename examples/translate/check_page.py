"""Usage: check_page.py ORIGINAL TRANSLATION. What it prints is the reason that a retry is given."""

import re
import sys
from collections import Counter
from pathlib import Path

BLOCK = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
KEPT = {"code": r"`[^`\n]+`", "link target": r"\]\(([^)]+)\)", "heading mark": r"(?m)^#+(?= )"}


def faults(original, translation):
    if BLOCK.findall(original) != BLOCK.findall(translation):
        yield "The code blocks must be those of the original, unchanged."
    original, translation = BLOCK.sub("", original), BLOCK.sub("", translation)
    for kind, pattern in KEPT.items():
        for lost in Counter(re.findall(pattern, original)) - Counter(re.findall(pattern, translation)):
            yield f"The {kind} {lost} is missing."
    for line in original.splitlines():
        if len(re.sub(KEPT["code"], "", line).split()) > 5 and line in translation:
            yield f"This line is not translated: {line}"
    if len(translation) < 0.7 * len(original):
        yield "The translation is much shorter than the original."


if __name__ == "__main__":
    found = list(faults(*(Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])))
    sys.exit("\n".join(found) or 0)
