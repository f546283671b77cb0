"""Reads, snapshots and expands a plan. Nothing is stored yet."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings

from coordination.db import store
from coordination.models import Job
from coordination.plans.expand import Expansion, PlannedOrder, expand
from coordination.plans.reading import PlanFile
from coordination.plans.snapshot import take_snapshot, without_unseen_templates
from coordination.plans.sources.skills import read_skills
from coordination.results import exports
from coordination.rules import files
from coordination.rules.briefs import Brief
from coordination.rules.cells import show
from coordination.rules.files import Read, Tree
from coordination.rules.text import some
from coordination.team import context

EDITED = (
    "Edited since the export: {}. That counts as a change of input. To make a correction the job's own, "
    "use `wavecard take` and `wavecard hand-in`."
)


@dataclass(frozen=True)
class Submission:
    """A plan that is ready to be submitted, with its snapshot and its orders."""

    name: str
    file: PlanFile
    source: store.Source
    read: Read
    expansion: Expansion
    warnings: list[str]
    version: int | None = None  # of the job, if it may replace that one alone

    @property
    def origin(self) -> str:
        return str(self.file.folder)

    @cached_property
    def encoded(self) -> tuple[bytes, bytes]:
        """The plan and the snapshot, as they are stored."""
        return files.canonical(self.file.plan.dump()), self.source.encode()

    def changes(self, job: Job) -> bool:
        """Returns whether its plan or its snapshot differs from the job's."""
        return (job.plan, job.source) != tuple(map(files.digest, self.encoded))

    def removed_files(self, job: Job) -> list[str]:
        """Returns the paths of the files that the job has, and would no longer have."""
        if job.source == files.digest(self.encoded[1]):
            return []
        return sorted(store.source(job).tree.keys() - self.source.tree.keys())

    def install(self) -> bool:
        """Puts its files in the job's folder once it is accepted, and says whether any changed.

        A plan that was read from that folder has nothing to put there.
        """
        return False

    def brief(self, order: PlannedOrder) -> str:
        """Returns what the order's first attempt would be told."""
        plan = self.file.plan
        step = next(step for step in plan.steps if step.id == order.step)
        role, later = plan.agents[step.agent or ""].instructions, context.foreseen(plan, step)
        return Brief(order.id, order.task, order.writes, order.reads, order.checks, role, sections=later).text

    def report(self) -> dict[str, Any]:
        orders = sorted(self.expansion.orders, key=lambda order: order.wave)
        return {
            "job": self.name,
            "orders": [
                {"id": o.id, "wave": o.wave, "task": o.task, "writes": list(map(show, o.writes))}
                for o in orders
            ],
        }


def prepare(file: PlanFile, name: str) -> Submission:
    home: Path = settings.WAVECARD_HOME
    snapshot = take_snapshot(file, leave_out=[] if file.source.is_relative_to(home) else [home])
    tree: Tree = snapshot.tree
    warnings = list(snapshot.warnings)
    if job := Job.objects.filter(name=name, origin=str(file.folder)).first():
        tree, edited = exports.without_exports(job, file.source, tree)
        warnings += [EDITED.format(some(edited))] if edited else []
        earlier = store.source(job)
        tree, unseen = without_unseen_templates(
            file.source, tree, snapshot.commit, earlier.tree, earlier.commit
        )
        warnings += unseen
    on_disk = {entry.digest for entry in snapshot.tree.values()}
    manuals = read_skills(file)
    skills = {name: files.digest(text) for name, text in manuals.items()}
    in_memory = {skills[name]: text for name, text in manuals.items()}

    def read(digest: str) -> bytes:
        if digest in in_memory:
            return in_memory[digest]
        return snapshot.read(digest) if digest in on_disk else store.read(digest)

    source = store.Source(
        str(file.source), tree, snapshot.ignore, snapshot.hidden, snapshot.commit, snapshot.prefix, skills
    )
    expansion = expand(file, tree, read)
    return Submission(name, file, source, read, expansion, [*warnings, *expansion.warnings])
