"""Runs an agent that is a model's API, called from inside the worker."""

import threading
from collections.abc import Mapping, Sequence

from coordination.errors import Refused
from coordination.plans.prices import Tokens, price
from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import journal
from workers.agents.base import Assignment
from workers.agents.model import providers

_importing = threading.Lock()  # threads that import a package with cycles at once can see half of it


def run(assignment: Assignment) -> Ending | None:
    try:
        endpoint = providers.endpoint(assignment.spec, assignment.env)
    except Refused as refusal:
        assignment.usage.add(0.0)
        return Ending(Outcome.BROKEN, str(refusal), str(refusal).partition(". ")[0])
    with _importing:
        from workers.agents.model import chat, loop, reply
    work = reply.work if assignment.spec.tools == [] else loop.work
    try:
        return work(assignment, endpoint)
    except chat.Ended as ended:
        journal.result(assignment.log, ended.ending.reason, failed=True)
        return ended.ending


def preface(spec: AgentSpec, tools: Sequence[str]) -> str:
    if spec.tools == []:
        return (
            "## Your reply\n\nYou have no tools. Your reply is saved as the file that you are to write, so "
            "reply with all of its contents and nothing else."
        )
    return (
        "## Tools\n\nDo the work by calling your tools: only the files you write count, not your replies. "
        + "Call `check` before you finish. " * ("check" in tools)
        + "When the work is done, reply without calling a tool."
    )


def keys(spec: AgentSpec) -> list[str]:
    return providers.variables(spec)


def problem(spec: AgentSpec, env: Mapping[str, str]) -> str:
    try:
        providers.endpoint(spec, env)
    except Refused as refusal:
        return str(refusal)
    return ""


def priced(spec: AgentSpec) -> bool:
    return price(spec, Tokens(1, 1)) is not None
