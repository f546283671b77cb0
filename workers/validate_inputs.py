"""Finds the inputs that a model could not use, before anything is spent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from coordination import documents
from coordination.documents.kinds import SUFFIXES, suffix
from coordination.errors import Refused
from coordination.plans.expand import PlannedOrder
from coordination.plans.paths import Listing
from coordination.plans.reading import PlanFile
from coordination.plans.spec import AgentSpec, CheckSpec
from coordination.plans.waves import plan_steps
from coordination.rules import links
from coordination.rules.cells import is_literal, show
from coordination.rules.decoding import decode
from coordination.rules.files import Read, Tree
from coordination.rules.inputs import MOST_MATCHES
from coordination.rules.text import counted, some
from workers.agents.model import views

LISTED = 20
LEAVE_OUT = "To go on without a file, name it in `exclude`, beside `files` or in `source`."


class Fault(NamedTuple):
    text: str
    certain: bool  # the order cannot be done


def check_inputs(file: PlanFile, orders: Sequence[PlannedOrder], tree: Tree, read: Read) -> list[str]:
    """Refuses a plan with an order that cannot be done for its inputs, and returns warnings about the rest.

    What an earlier step is yet to write is judged when an attempt reads it.
    """
    models = {name for name, agent in file.plan.agents.items() if agent.kind == "model"}
    if not models:
        return []
    inputs, warnings, by_step = _Inputs(tree, read), [], defaultdict(list)
    for order in orders:
        by_step[order.step].append(order)
    for index, step in ((each.position, each.spec) for each in plan_steps(file.plan)):
        agents = [file.plan.agents[name] for name in step.agents if name in models]
        found = [
            {fault: None for order in by_step[step.id] for fault in inputs.faults(order, agent)}
            for agent in agents
        ]
        faults = list(dict.fromkeys(fault.text for each in found for fault in each))
        stops_all = (text for text in faults if all(Fault(text, True) in each for each in found))
        if len(agents) == len(step.agents) and (certain := list(stops_all)):
            cause = f"The model cannot be given every input of {step.id}:{_listed(certain)}\n{LEAVE_OUT}"
            raise file.error(("steps", index, "reads"), cause)
        if faults:
            warnings.append(f"Mind these files of {step.id}:{_listed(faults)}")
    return warnings


class _Seen(NamedTuple):
    refusal: str = ""
    scans: int = 0
    has_text: bool = True
    pictures: int = 0  # that its text leaves out
    doubt: str = ""  # about its encoding


class _Inputs:
    def __init__(self, tree: Tree, read: Read) -> None:
        self._tree, self._read = tree, read
        self._select, self._seen = cache(Listing(tree).files), cache(self._look)

    def faults(self, order: PlannedOrder, agent: AgentSpec) -> Iterator[Fault]:
        """Yields what is wrong with an order's inputs.

        Without tools, a model gets every file. With them it chooses, and a command may open any file.
        """
        replies, runs = agent.tools == [], agent.tools is None or "run" in agent.tools
        scans: dict[str, int] = {}
        for pattern in order.reads:
            paths = self._select(pattern)
            for path in paths if replies or len(paths) <= MOST_MATCHES else ():
                seen = self._seen(path, "html" in (agent.as_text or ()))
                if seen.scans:
                    scans[path] = seen.scans
                if seen.refusal:
                    yield Fault(seen.refusal, replies or (is_literal(pattern) and not runs))
                elif seen.doubt:
                    yield Fault(f"{path}: {seen.doubt}", False)
                elif seen.pictures:
                    left_out = counted(seen.pictures, "picture")
                    yield Fault(f"{path} goes as text, which leaves out {left_out}. A PDF would not.", False)
                elif not seen.has_text and path in order.variables.values() and _compares(order):
                    yield Fault(f"{path} has no text, so the checks that compare with it will fail.", False)
        for path in map(show, order.writes if replies else ()):
            if suffix(path) in SUFFIXES:
                yield Fault(f"The reply is text, so it cannot make {path}. Write to a text file.", False)
        try:
            views.check_amount(sum(scans.values()))
        except Refused as refusal:
            yield Fault(f"{order.id} reads {some(scans, 3)}. {refusal}", replies)

    def _look(self, path: str, html_as_text: bool) -> _Seen:
        data = self._read(links.followed([path], self._tree.get)[path])
        try:
            views.view(path, data, ["html"] * html_as_text)
        except Refused as refusal:
            return _Seen(str(refusal))
        if document := documents.read(path, data):
            return _Seen("", document.scans, bool(document.text), document.pictures)
        return _Seen(doubt=decode(data).doubt)


def _compares(order: PlannedOrder) -> bool:
    checks = map(CheckSpec.model_validate, order.checks)
    return any(check.needs_input and check.input is None and check.input_text is None for check in checks)


def _listed(faults: Sequence[str]) -> str:
    more = [f"and {len(faults) - LISTED:,} more"] * (len(faults) > LISTED)
    return "".join(f"\n- {fault}" for fault in [*faults[:LISTED], *more])
