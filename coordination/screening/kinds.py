"""The kinds of flag. Their names are public."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    kind: str
    why: str
    severity: float
    """From 0 to 100, and comparable across kinds."""


@dataclass(frozen=True)
class Kind:
    title: str
    """Names a group on the card."""
    note: str
    """What the agent that redoes them is told, unless the person writes something else."""
    severity: int = 50
    """That of its mildest flag. The worst has ten more."""


# A cause comes before its symptoms: of those that apply to an output's text, it gets the first.
KINDS = {
    "unread-input": Kind(
        "Written without reading the input",
        "You did not manage to read an input. Read every input in full before you write.",
        80,
    ),
    "empty": Kind("Empty", "The output was empty. Do the whole task.", 88),
    "refusal": Kind(
        "A refusal instead of the work",
        "The output was a refusal. Do the task, and write only the result.",
        90,
    ),
    "unchanged": Kind(
        "The input, left as it was", "The output repeated the input. Do the task on all of the input.", 78
    ),
    "loop": Kind(
        "Text that loops", "The output repeated itself. Write each part once, and finish the work.", 76
    ),
    "elision": Kind(
        "A part left out, with a remark in its place",
        "The output had a remark in place of a part. Write every part out in full.",
        74,
    ),
    "chat": Kind(
        "Chat before or after the work",
        "Write only the work itself, with no greeting, remark or offer before or after it.",
        60,
    ),
    "duplicate": Kind(
        "The same as another order's output",
        "The output was the same as that of another order. Work from this order's own input.",
        66,
    ),
    "language": Kind(
        "In another language than the others",
        "The output was not in the right language. Write all of it in the language that the task asks for.",
        70,
    ),
    "field-shape": Kind(
        "JSON of another shape than the others",
        "The output had the wrong shape. Write valid JSON, with the fields and types that the task asks for.",
        62,
    ),
    "field-range": Kind(
        "A number far out of range",
        "A number was far out of range. Check each number against the input, and mind its decimal mark.",
        68,
    ),
    "field-blank": Kind(
        "A blank field that the others fill",
        "A field was blank. Fill in every field that the input gives.",
        42,
    ),
    "field-invented": Kind(
        "A value that is not in the input",
        "A value was not in the input. Take each value from the input, and make nothing up.",
        52,
    ),
    "field-spelling": Kind(
        "A rare spelling of a common value",
        "A value was spelt in an unusual way. Spell each value exactly as the task does.",
        30,
    ),
    "too-short": Kind(
        "Cut off, or much shorter than the input suggests",
        "The output was too short. Cover the whole input, from its start to its end.",
        64,
    ),
    "too-long": Kind(
        "Much longer than the input suggests",
        "The output was too long. Add nothing that the task does not ask for.",
        40,
    ),
    "lost-parts": Kind(
        "Code, links or other parts lost",
        "Keep every code block, link, heading, placeholder and number of the input.",
        50,
    ),
}


def flag(kind: str, why: str, degree: float = 0.5) -> Flag:
    """Makes a flag. `degree` runs from 0 for a mild case of its kind to 1 for the worst."""
    why = re.sub(r"""(?<=[.!?]['"])\.$""", "", why)  # a quoted sentence brings its own full stop
    return Flag(kind, why, round(KINDS[kind].severity + 10 * min(1, max(0, degree)), 2))
