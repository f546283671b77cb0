"""Names the steps and orders that try a step's alternatives, and the answers that pick one."""

from collections.abc import Iterable

MARK = "@"  # no name in a plan can hold it
ORIGINAL = "original"  # the step as it is written, where no alternative is that
PICK = "pick:"


def trial_step(step: str, alternative: str) -> str:
    return f"{step}{MARK}{alternative}"


def plain_step(step: str) -> str:
    """Returns the step whose alternative this one tries. Any other step's name is returned as it is."""
    return step.partition(MARK)[0]


def alternative_of(step: str) -> str:
    """Returns the name of the alternative that a step tries, or ""."""
    return step.partition(MARK)[2]


def plain_id(order_id: str) -> str:
    """Returns the id that an order has once its alternative is picked."""
    step, slash, rest = order_id.partition("/")
    return plain_step(step) + slash + rest


def without_placeholders(order_ids: Iterable[str]) -> set[str]:
    """Leaves out the orders that never run, but hold a place for those of the alternative that is picked."""
    ids = set(order_ids)
    return ids - {plain for key in ids if MARK in key and (plain := plain_id(key)) != key}


def picked_by(answer: str) -> str:
    """Returns the name of the alternative that an answer picks, or ""."""
    return answer.removeprefix(PICK) if answer.startswith(PICK) else ""
