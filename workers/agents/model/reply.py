"""Runs a model without tools: one request, whose reply becomes the cell's one file."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic_ai.messages import UserContent

from coordination.errors import Refused
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import journal, outcomes
from workers.agents.base import SCRATCH, Assignment
from workers.agents.model.chat import Chat
from workers.agents.model.files import Files, FilesInMemory
from workers.agents.model.prompts import lay_out
from workers.agents.model.providers import Endpoint
from workers.agents.model.unwrapping import unwrap

RECODE = "Use other characters. For a result in UTF-8, the plan must write it to a new path."


def work(assignment: Assignment, endpoint: Endpoint) -> Ending | None:
    if len(assignment.cell.literals) != 1:
        assignment.usage.add(0.0)
        fix = "Give the step one path without a * in `writes`, or give the agent tools."
        return outcomes.broken("An agent with `tools: []` writes exactly one file", fix)
    [path], memory, takes_pdf = assignment.cell.literals, assignment.memory, endpoint.takes_pdf
    files = FilesInMemory(assignment, memory, takes_pdf) if memory else Files(assignment, takes_pdf)
    try:
        shared, own, inputs = _material(assignment, files, path)
    except Refused as refusal:
        assignment.usage.add(0.0)
        return Ending(Outcome.FAILED, str(refusal), "An input cannot be given to the model")
    prompt = lay_out(assignment, endpoint, shared, own)
    reply = Chat(assignment, endpoint).send([prompt], assignment.schema).text or ""
    journal.say(assignment.log, reply)
    if not reply.strip():
        return Ending(Outcome.FAILED, "The reply was empty.", "The reply was empty")
    task = assignment.brief_parts.task if assignment.brief_parts else ""
    kind = "json" if assignment.schema else PurePosixPath(path).suffix.lower().removeprefix(".")
    try:
        text = unwrap(reply.encode(errors="replace").decode(), kind, "\n".join([*inputs, task]))
    except Refused as refusal:
        return Ending(Outcome.FAILED, str(refusal), "The reply was not just the file")
    try:
        files.save(path, text, RECODE)
    except Refused as refusal:
        return Ending(Outcome.FAILED, str(refusal), "The reply could not be written")
    return None


def _material(
    assignment: Assignment, files: Files, path: str
) -> tuple[list[UserContent], list[UserContent], list[str]]:
    """Returns what all the step's orders are shown, what only this one is, and the inputs' texts.

    That is every file that the brief refers to, since the model can open nothing.
    """
    common = {name: files.show(name) for name in assignment.reads if name in assignment.shared_reads}
    shared = _sections(files, common)
    if assignment.schema:
        schema = _fence(json.dumps(assignment.schema, ensure_ascii=False))
        shared.append(f"## Your reply must be JSON that fits this schema\n\n{schema}")
    own = {name: files.show(name) for name in assignment.reads if name not in common}
    if path not in assignment.reads:
        own |= _if_there(files, path)
    draft = _if_there(files, f"{SCRATCH}/draft/{path}")
    return shared, _sections(files, own | draft), [*common.values(), *own.values()]


def _if_there(files: Files, path: str) -> dict[str, str]:
    with suppress(Refused):
        return {path: files.show(path)}
    return {}


def _sections(files: Files, texts: Mapping[str, str]) -> list[UserContent]:
    return [*files.attachments(), *(f"## File: {name}\n\n{_fence(text)}" for name, text in texts.items())]


def _fence(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])
