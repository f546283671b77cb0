import json
from textwrap import dedent

import pytest

from coordination.plans.errors import PlanError
from coordination.plans.expand import expand
from coordination.plans.reading import read_plan
from coordination.plans.snapshot import take_snapshot

AGENTS = "agents: {script: {command: ./work}}\n"


class Project:
    """A folder with a plan in it."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, files):
        for name, content in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, text, name="plan.yaml"):
        self.write({name: dedent(text).lstrip("\n") if isinstance(text, str) else text})
        return read_plan(self.folder / name)

    def plan(self, *steps, **keys):
        """Each step is given only where it differs from the simplest one."""
        steps = [{"id": "s", "task": "Work.", "allow_unchanged": True} | step for step in steps or [{}]]
        plan = {"agents": {"script": {"command": "./work"}}, "steps": steps} | keys
        return self.read(json.dumps(plan, indent=1), "plan.json")

    def expand(self, file):
        snapshot = take_snapshot(file)
        return expand(file, snapshot.tree, snapshot.read)

    def orders(self, *steps, **keys):
        return self.expand(self.plan(*steps, **keys)).orders

    def refusal(self, *steps, **keys):
        with pytest.raises(PlanError) as caught:
            self.orders(*steps, **keys)
        assert all(problem.line for problem in caught.value.problems)
        return str(caught.value)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "project")
