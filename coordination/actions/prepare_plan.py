"""Reads, snapshots and expands a plan. Nothing is stored yet."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings

from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Attempt, Job, Order
from coordination.plans.errors import PlanError
from coordination.plans.expand import Expansion, PlannedOrder, expand
from coordination.plans.kept_checks import KeptCheck, with_kept
from coordination.plans.picks import Pick, with_picks
from coordination.plans.reading import PlanFile
from coordination.plans.snapshot import take_snapshot, without_unseen_templates
from coordination.plans.sources.skills import read_skills
from coordination.plans.spec import Plan
from coordination.queries.kept_checks import kept_checks, picks_of, written_plan
from coordination.results import exports
from coordination.rules import files, spellings
from coordination.rules.alternatives import plain_id
from coordination.rules.briefs import Brief
from coordination.rules.cells import show
from coordination.rules.files import Read, Tree
from coordination.rules.outcomes import Verdict
from coordination.rules.text import some
from coordination.team import context

EDITED = (
    "Edited since the export: {}. That is no result of the job, and it changes the input of any order that "
    "reads or writes that path. To make a correction the job's own, use `wavecard take` and "
    "`wavecard hand-in`."
)


class StoredOutput(NamedTuple):
    """An attempt's output, with its order as it is to be checked. That order is never saved."""

    order: Order
    attempt: Attempt


Checker = Callable[[Sequence[StoredOutput], Plan, store.Source, Read], list[Verdict]]  # the workers have it


@dataclass(frozen=True)
class Submission:
    """A plan that is ready to be submitted, with its snapshot and its orders."""

    name: str
    file: PlanFile  # with the kept checks and the picks
    source: store.Source
    read: Read
    expansion: Expansion
    warnings: list[str]
    version: int | None = None  # of the job, if it may replace that one alone
    _: KW_ONLY
    checker: Checker
    written: Plan  # without those
    kept: list[KeptCheck]
    kept_before: list[KeptCheck]  # on the job, when this was prepared
    picks: list[Pick]
    picks_before: list[Pick]
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # on stored outputs, as far as they were tried

    @property
    def origin(self) -> str:
        return str(self.file.folder)

    @cached_property
    def encoded(self) -> tuple[bytes, bytes]:
        """The plan and the snapshot, as they are stored."""
        return files.canonical(self.file.plan.dump()), self.source.encode()

    def changes(self, job: Job) -> bool:
        """Returns whether its plan, its snapshot, its kept checks or its picks differ from the job's."""
        if self.picks and self.written != written_plan(job):  # a pick hides the other alternatives
            return True
        stored = (job.plan, job.source, self.kept_before, self.picks_before)
        return stored != (*map(files.digest, self.encoded), self.kept, self.picks)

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
        step = next(step for step in plan.all_steps if step.id == order.step)
        role, later = plan.agents[step.agent or ""].instructions, context.foreseen(plan, step)
        return Brief(
            plain_id(order.id), order.task, order.writes, order.reads, order.checks, role, sections=later
        ).text

    def report(self) -> dict[str, Any]:
        orders = sorted(self.expansion.orders, key=lambda order: order.wave)
        return {
            "job": self.name,
            "orders": [
                {"id": o.id, "wave": o.wave, "task": o.task, "writes": list(map(show, o.writes))}
                for o in orders
            ],
        }


def prepare(file: PlanFile, name: str, checker: Checker) -> Submission:
    home: Path = settings.WAVECARD_HOME
    job = Job.objects.filter(name=name, origin=str(file.folder)).first()
    plain = job is not None and store.source(job).plain
    snapshot = take_snapshot(file, leave_out=[] if file.source.is_relative_to(home) else [home], plain=plain)
    tree: Tree = snapshot.tree
    warnings = [*file.warnings, *snapshot.warnings]
    if job:
        tree, edited = exports.without_exports(job, file.source, tree)
        warnings += [EDITED.format(some(edited))] if edited else []
        earlier = store.source(job)
        tree, unseen = without_unseen_templates(
            file.source, tree, snapshot.commit, earlier.tree, earlier.commit
        )
        warnings += unseen
    if home.is_dir() and (clash := spellings.clash(tree, home)):
        if settings.WAVECARD_EMBEDDED:  # otherwise the workers may have other disks
            spellings.ensure_distinct(tree, home)
        warnings.append(f"{clash} No order can run on a worker with such a disk.")
    on_disk = {entry.digest for entry in snapshot.tree.values()}
    manuals = read_skills(file)
    skills = {name: files.digest(text) for name, text in manuals.items()}
    in_memory = {skills[name]: text for name, text in manuals.items()}

    def read(digest: str) -> bytes:
        if digest in in_memory:
            return in_memory[digest]
        return snapshot.read(digest) if digest in on_disk else store.read(digest)

    source = store.Source(
        str(file.source),
        tree,
        snapshot.ignore,
        snapshot.hidden,
        snapshot.commit,
        snapshot.prefix,
        skills,
        plain,
    )
    job = Job.objects.filter(name=name).first()
    before, picks_before = kept_checks(job), picks_of(job)
    plan, picks = with_picks(file.plan, picks_before)
    merged, kept, expansion = _expand_with(replace(file, plan=plan, plain=plain), before, tree, read)
    return Submission(
        name,
        merged,
        source,
        read,
        expansion,
        [*warnings, *expansion.warnings],
        checker=checker,
        written=file.plan,
        kept=kept,
        kept_before=before,
        picks=picks,
        picks_before=picks_before,
    )


def _expand_with(
    file: PlanFile, checks: Sequence[KeptCheck], tree: Tree, read: Read
) -> tuple[PlanFile, list[KeptCheck], Expansion]:
    """Adds the kept checks to the plan, and expands it. A mistake is put down to whichever has it."""
    try:
        plan, kept = with_kept(file.plan, checks)
        return replace(file, plan=plan), kept, expand(replace(file, plan=plan), tree, read)
    except BadInput as error:
        if not checks:
            raise
        expand(file, tree, read)
        cause = error.problems[0].cause if isinstance(error, PlanError) else error
        raise BadInput(
            f"A check that is kept on the job does not fit this plan, so remove that first. {cause}",
            cli_hint="`wavecard kept-checks JOB` lists them.",
        ) from None
