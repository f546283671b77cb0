"""Defines what every kind of agent is given."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from coordination.plans.spec import AgentSpec
from coordination.rules.briefs import BriefParts
from coordination.rules.cells import Cell
from coordination.rules.outcomes import Usage
from workers.processes.log import Log
from workers.processes.runner import Exit, Stop
from workers.tools.registry import Toolbox
from workers.workbench.in_memory import MemoryBench

SCRATCH = "$WAVECARD_SCRATCH"  # starts a path in the scratch folder, for a model


class Reach(NamedTuple):
    """What one program needs in a strict sandbox, on top of what the plan lists."""

    read: Sequence[Path] = ()
    hosts: Sequence[str] = ()


NOTHING_MORE = Reach()


class Execute(Protocol):
    """Runs a program in the workbench: supervised, sandboxed, and ended by the attempt's `Stop`."""

    def __call__(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] = ...,  # on top of the assignment's
        writable: Sequence[Path] = (),  # on top of the workbench, the scratch folder and the agent's own
        reach: Reach = ...,
        on_stdout: Callable[[bytes], None] | None = None,  # default: into the log
        on_stderr: Callable[[bytes], None] | None = None,  # default: into the log
        until: Stop | None = None,  # a second Stop, the agent's own, that ends the program early
    ) -> Exit: ...


class Pace:
    """Is told of each request to a model, and may hold it back. This one never does."""

    def await_turn(self, tokens: int) -> None:
        """Waits until a request of about this size may be sent, or the attempt is stopped."""

    def answered(self, tokens: int) -> None:
        """Notes the size that it turned out to have, with its reply."""

    def throttled(self) -> None:
        """Notes that it got a 429, and will be sent again."""


@dataclass(frozen=True)
class Assignment:
    name: str  # the agent's
    spec: AgentSpec
    brief: str
    bench: Path
    scratch: Path
    cell: Cell
    reads: Sequence[str]  # paths of files in the workbench
    schema: Mapping[str, Any] | None  # of the order's `schema` check, if it has one
    env: Mapping[str, str]  # all that a process of this attempt gets, the tools' socket and token too
    tools: Toolbox
    execute: Execute
    stop: Stop
    log: Log
    usage: Usage
    sandboxed: bool = False  # `execute` applies Landlock, in which a CLI's own sandbox cannot start
    strict: bool = False  # and closes the network, so a CLI should fetch nothing for itself
    mounts: Mapping[str, Path] = field(default_factory=dict)  # read-only folders, by their variable
    listed: Sequence[Path] = ()  # what the plan's sandbox lets it read
    hidden: Sequence[Path] = ()  # what must not be read, in a mount either
    unread: list[str] = field(default_factory=list)  # a model adds the `reads` that it never managed to read
    memory: MemoryBench | None = None  # for a reply, in place of the two folders
    # For a model, whose prompt starts with what the step's orders share:
    brief_parts: BriefParts | None = None
    shared_reads: Collection[str] = ()
    # For an agent inside the worker, which no supervisor pauses and which pays for each failed write:
    pace: Pace = field(default_factory=Pace)
    await_lease: Callable[[], object] = lambda: None
    with_room: Callable[[Callable[[], object]], object] = lambda write: write()
