"""Exports a job's results as a branch in the repository that it came from, with one commit per order."""

import posixpath
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coordination import git
from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import BadInput, Refused
from coordination.models import Job, Order
from coordination.results import exports
from coordination.results.committed import Committed, content
from coordination.results.outputs import ensure_results, finished_orders, no_results
from coordination.rules.files import Output
from coordination.rules.text import trimmed

ADVICE = "To get the job's version, export to an empty folder."


@dataclass(frozen=True)
class Branch:
    commits: int
    base: str
    moved: bool
    left: dict[str, str]  # paths that stay as they are committed, with the reason


def export_branch(job: Job, name: str, actor: str, *, unapproved: bool = False) -> Branch:
    """Writes the job's results as commits, and points the branch at the last one.

    The same results give the same commits. Only a branch that is as this job left it is moved.
    """
    source = store.source(job)
    if not source.commit:
        raise BadInput(
            f"A branch needs a job whose plan has `source: {{git: PATH}}`, and {job} has not. "
            "Add that and run the plan again: a result is kept if its input files are as committed."
        )
    repository, ref = Path(source.folder), f"refs/heads/{name}"
    _check_name(repository, name)
    ensure_results(job, unapproved=unapproved)
    found, work, committed = _tip(repository, ref), _in_order(job, unapproved), Committed(job)
    changes = [each for _, output in work for each in output.changes]
    left = committed.blocked(changes)
    committed.convert([each for each in changes if each.path not in left])
    work = _without(work, {*left, *committed.merged(changes)})
    if left and not work:
        raise Refused(f"No branch was written. {exports.describe_left(left, ADVICE)}")
    if not work:
        kind = "done" if unapproved else "approved"
        cause = f"{job} has no {kind} change that the commit {source.commit[:12]} lacks."
        raise no_results(job, cause, unapproved)
    tip = git.import_commits(repository, _commits(job, source, work, committed))
    if found != tip:
        left_there = job.events.filter(kind="job.exported", data__branch=name, data__commit=found)
        if found and not left_there.exists():
            raise Refused(f"The branch {name} exists, and is not as {job} left it. Choose another name.")
        if f"branch {ref}" in git.git(repository, "worktree", "list", "--porcelain").split("\n"):
            raise Refused(f"The branch {name} is checked out. Switch away from it, or choose another name.")
        git.git(repository, "update-ref", "--no-deref", "-m", f"wavecard export {job}", ref, tip, found)
    checked_out = committed.checked_out(tip)
    with locked(job, durable=True):
        _remember(job, f"branch:{source.folder}", [output for _, output in work], checked_out)
        record_event(
            job,
            "job.exported",
            actor=actor,
            to=f"the branch {name}",
            branch=name,
            commit=tip,
            left=list(left),
        )
    return Branch(len(work), source.commit, found != tip, left)


def _check_name(repository: Path, name: str) -> None:
    git.git(repository, "rev-parse", "--git-dir")
    try:
        valid = git.git(repository, "check-ref-format", "--branch", name) == name  # it expands @{-1}
    except Refused:
        valid = False
    if not valid:
        raise BadInput(f"{name!r} is not a name that git allows for a branch.")


def _tip(repository: Path, ref: str) -> str:
    """Returns the commit that a ref points at, or "" if there is no such ref."""
    lines = git.git(repository, "for-each-ref", "--format=%(objectname) %(refname)", ref).split("\n")
    return next((line.partition(" ")[0] for line in lines if line.partition(" ")[2] == ref), "")


def _in_order(job: Job, unapproved: bool) -> list[tuple[Order, Output]]:
    """Returns the finished orders with their outputs, each after its bases.

    An order's bases lie in an earlier wave, or earlier in its own wave's queue.
    """
    orders = sorted(
        finished_orders(job, unapproved=unapproved).select_related("latest", "step__wave"),
        key=lambda o: (o.step.wave.number, o.queue_place(o.step.wave.number) if o.shared else (), o.position),
    )
    names = {order: order.latest.output for order in orders if order.latest}
    outputs = store.outputs(names.values())
    return [(order, outputs[name]) for order, name in names.items()]


def _without(work: Sequence[tuple[Order, Output]], paths: Container[str]) -> list[tuple[Order, Output]]:
    """Removes the changes to these paths, and the orders that then change nothing."""
    left = ((order, tuple(c for c in output.changes if c.path not in paths)) for order, output in work)
    return [(order, Output(changes)) for order, changes in left if changes]


def _commits(
    job: Job, source: store.Source, work: Sequence[tuple[Order, Output]], committed: Committed
) -> Iterator[bytes]:
    identity, seconds = _identity(Path(source.folder)), 0
    yield b"reset %s\nfrom %s\n\n" % (git.SCRATCH_REF, source.commit.encode())
    for order, output in work:
        if order.latest and order.latest.ended_at:
            seconds = max(seconds, int(order.latest.ended_at.timestamp()))
        yield git.commit(identity, seconds, _message(job, order))
        for each in sorted(output.changes, key=lambda each: each.after is not None):
            path = posixpath.join(source.prefix, each.path)
            if not (file := each.file):
                yield b"D %s\n" % git.quoted(path)
            elif blob := committed.blobs.get((each.path, file.digest)):
                yield git.file(path, file, blob)
            else:
                yield git.file(path, file) + git.data(content(file))


def _identity(repository: Path) -> str:
    name, email = (git.git(repository, "config", "--default=", f"user.{key}") for key in ("name", "email"))
    return f"{name} <{email}>" if name and email and not set("<>\n") & set(name + email) else git.IDENTITY


def _message(job: Job, order: Order) -> str:
    """Returns an order's commit message. The task is indented, so that no line of it reads as a trailer."""
    task = "\n".join(f"    {line}".rstrip() for line in trimmed(order.task, 2000).splitlines())
    trailers = {
        "Job": job.name,
        "Status": order.status if order.approved else "unapproved",
        "By": order.latest.author if order.latest else "",
    }
    lines = [f"Wavecard-{name}: {value}" for name, value in trailers.items() if value]
    return "\n".join([" ".join(order.key.split()), "", task, "", *lines, ""]).replace("\0", "")


def _remember(job: Job, place: str, outputs: Sequence[Output], checked_out: Mapping[str, str]) -> None:
    """Saves which versions were exported, so that merging them and running the plan again redoes nothing."""
    job.refresh_from_db(fields=["exports"])
    known = exports.recorded(job, place)
    versions = [(each.path, each.after) for output in outputs for each in output.changes]
    changed = {path for path, _ in versions}
    for path, version in [*versions, *checked_out.items()]:
        if path in changed and version not in known.setdefault(path, []):
            known[path].append(version)
    exports.save(job, place, known)
