"""Runs a model without tools: one request, whose reply becomes the cell's one file."""

import json
import re
from contextlib import suppress

from pydantic_ai.messages import UserPromptPart

from coordination.errors import Refused
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import journal, outcomes
from workers.agents.base import Assignment
from workers.agents.model.chat import Chat
from workers.agents.model.files import SCRATCH, Files
from workers.agents.model.providers import Endpoint

RECODE = "Use other characters. For a result in UTF-8, the plan must write it to a new path."
FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*([^`]*?)\s*")


def work(assignment: Assignment, endpoint: Endpoint) -> Ending | None:
    if len(assignment.cell.literals) != 1:
        fix = "Give the step one path without a * in `writes`, or give the agent tools."
        return outcomes.broken("An agent with `tools: []` writes exactly one file", fix)
    [path], files = assignment.cell.literals, Files(assignment, endpoint.takes_pdf)
    try:
        prompt = _prompt(assignment, files, path)
    except Refused as refusal:
        assignment.usage.add(0.0)
        return Ending(Outcome.FAILED, str(refusal), "An input cannot be given to the model")
    content = [*attached, prompt] if (attached := files.attachments()) else prompt
    reply = Chat(assignment, endpoint).send([UserPromptPart(content)], assignment.schema).text or ""
    journal.say(assignment.log, reply)
    if not reply.strip():
        return Ending(Outcome.FAILED, "The reply was empty.", "The reply was empty")
    try:
        files.save(path, unfence(reply.encode(errors="replace").decode()), RECODE)
    except Refused as refusal:
        return Ending(Outcome.FAILED, str(refusal), "The reply could not be written")
    return None


def _prompt(assignment: Assignment, files: Files, path: str) -> str:
    """Returns the brief with every file that it refers to, since the model can open nothing."""
    texts = {name: files.show(name) for name in assignment.reads}
    for name in (path, f"{SCRATCH}/draft/{path}"):
        with suppress(Refused):
            texts[name] = texts.get(name) or files.show(name)
    sections = [f"## File: {name}\n\n{_fence(text)}" for name, text in texts.items()]
    if assignment.schema:
        schema = _fence(json.dumps(assignment.schema, ensure_ascii=False))
        sections.append(f"## Your reply must be JSON that fits this schema\n\n{schema}")
    # The brief comes last: a small model that has just read a schema invents data to fit it.
    return "\n\n".join([*sections, assignment.brief])


def _fence(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])


def unfence(reply: str) -> str:
    """Takes off a fence around the whole reply, but not the ends of a first and a last code block."""
    lines = reply.strip().split("\n")
    opening = FENCE.fullmatch(lines[0][:200])
    if len(lines) < 2 or not opening or lines[-1].strip() != opening[1]:
        return reply
    inner = (FENCE.fullmatch(line[:200]) for line in lines[1:-1] if line.lstrip().startswith(opening[1]))
    first = next(filter(None, inner), None)
    if first and not first[2] and opening[2].lower() not in ("markdown", "md", "mdx"):
        return reply  # it closes the opening fence
    return "".join(line + "\n" for line in lines[1:-1])
