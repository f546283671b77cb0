import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from genai_prices import Usage as Tokens
from genai_prices import calc_price

from coordination.errors import Refused
from coordination.plans.spec import AgentSpec
from coordination.rules.cells import Cell
from coordination.rules.outcomes import Usage
from tests.model_server import ModelServer
from workers.agents.base import Assignment
from workers.agents.model.providers import PROVIDERS
from workers.processes.log import Log
from workers.processes.runner import Runner, Stop
from workers.tools.registry import Toolbox
from workers.tools.server import ToolServer

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
KEYS = {"OPENAI_API_KEY": "dummy-key", "ANTHROPIC_API_KEY": "dummy-key"}


def listed(model, sent, received):
    """List prices change, so no test spells one out."""
    return float(calc_price(Tokens(input_tokens=sent, output_tokens=received), model).total_price)


class Desk:
    """Its check passes once out.txt exists."""

    def __init__(self, bench=Path("/nonexistent"), usage=None):
        self.bench, self.usage, self.calls = bench, usage or Usage(), []

    def check(self):
        if not (self.bench / "out.txt").exists():
            raise Refused("out.txt is missing.")
        return "The checks pass."

    def progress(self, text):
        self.calls.append(("progress", text))
        return "Noted."

    def cost(self, dollars):
        self.usage.add(dollars)
        return "Added."

    def read(self, path):
        return f"größe of {path}"


@pytest.fixture
def tool_server():
    folder = Path(tempfile.mkdtemp())  # pytest's own folders are too long for a socket's path
    with closing(ToolServer(folder)) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def model():
    """Starts a scripted model."""
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(ModelServer(script))


@pytest.fixture
def assign(tmp_path, tool_server):
    """Makes an assignment as a slot does, with a real supervisor and socket."""

    def make(*, brief="Write out.txt.", writes=("out.txt",), reads=(), schema=None, environ=(), **spec):
        spec, root = AgentSpec(**spec), Path(tempfile.mkdtemp(dir=tmp_path))
        bench, scratch = root / "bench", root / "scratch"
        bench.mkdir()
        scratch.mkdir()
        usage, stop, log = Usage(), Stop(), Log(v for k, v in dict(environ).items() if k.endswith("KEY"))
        tools = Toolbox(Desk(bench, usage), spec.tools)
        base = {"PATH": PATH, "HOME": str(tmp_path / "home"), **dict(environ), **spec.env}
        base |= stack.enter_context(tool_server.serve(tools))
        runner = stack.enter_context(closing(Runner(600, f"test-{root.name}")))

        def execute(
            argv, *, env=(), stdin=b"", on_stdout=log.write, on_stderr=log.write, until=None, **sandbox
        ):
            options = {"on_stdout": on_stdout, "on_stderr": on_stderr, "sandbox": None, "stdin": stdin}
            return runner.run(argv, cwd=bench, env=base | dict(env), stop=until or stop, **options)

        cell = Cell(writes)
        return Assignment(
            "a", spec, brief, bench, scratch, cell, reads, schema, base, tools, execute, stop, log, usage
        )

    with ExitStack() as stack:
        yield make


@pytest.fixture
def talk(assign, model, monkeypatch):
    """An assignment for a model that follows the script, and the list of the requests that it will get."""

    def make(script, api="chat", environ=KEYS, **spec):
        server = model(script)
        if api == "anthropic":
            spec = {"model": "anthropic:claude-sonnet-5-5", "base_url": server.url, **spec}
        elif api == "chat":
            spec = {"model": "openai:gpt-5.4-mini", "base_url": f"{server.url}/v1", **spec}
        else:
            monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], default_url=server.url))
            spec = {"model": "openai:gpt-5.4-mini", **spec}
        return assign(environ=environ, **spec), server.requests

    return make
