"""Checks a drafted plan. It runs in the sandbox, which hides the home, so it imports no Django."""

import os
from pathlib import Path

from coordination.errors import Refused
from coordination.plans.expand import expand
from coordination.plans.reading import read_plan
from coordination.plans.snapshot import take_snapshot
from workers.validate_plan import vet


def main(name: str) -> int:
    folder = Path.cwd()
    try:
        file = read_plan(Path(name))
        if file.plan.source.git or not file.source.is_relative_to(folder):
            raise file.error(("source",), "Leave out `source`: the plan is for this folder.")
        vet(file)
        snapshot = take_snapshot(file)
        expand(file, snapshot.tree, snapshot.read)
    except Refused as refusal:
        print(str(refusal).replace(f"{folder}{os.sep}", ""))
        return 1
    return 0
