"""Lays a prompt out so that what a step's orders share comes first, where a provider can cache it."""

from collections.abc import Sequence
from itertools import groupby

from pydantic_ai.messages import CachePoint, UserContent, UserPromptPart

from workers.agents.base import Assignment
from workers.agents.model.providers import Endpoint

CACHED = 2000  # characters; no provider caches a shorter start


def lay_out(
    assignment: Assignment,
    endpoint: Endpoint,
    shared: Sequence[UserContent] = (),
    own: Sequence[UserContent] = (),
) -> UserPromptPart:
    """Returns the brief as a prompt, with the sections that all the step's orders get and this one's own.

    The rest of the brief comes last: a small model that has just read a schema invents data to fit it.
    """
    if not (parts := assignment.brief_parts):
        return _joined([*_spaced([*shared, *own]), assignment.brief])
    start = [*_spaced([parts.role, *shared]), "# Task\n\n" + parts.shared_task]
    size = sum(len(piece) if isinstance(piece, str) else CACHED for piece in start)
    mark = [CachePoint()] if endpoint.marks_cache and parts.is_one_of_many and size >= CACHED else []
    return _joined([*start, *mark, f"{parts.own_task}\n\n", *_spaced(own), parts.rest])


def _spaced(sections: Sequence[UserContent]) -> list[UserContent]:
    return [f"{section}\n\n" if isinstance(section, str) else section for section in sections if section]


def _joined(pieces: Sequence[UserContent]) -> UserPromptPart:
    """Joins the texts that follow each other, since not every server takes a list of them."""
    content: list[UserContent] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        alike = list(run)
        content += ["".join(map(str, alike))] if is_text else alike
    return UserPromptPart(content[0] if len(content) == 1 and isinstance(content[0], str) else content)
