"""Names the files beside a plan that its agents will not get, and says why."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from coordination.plans.reading import PlanFile
from coordination.plans.sources.folders import is_foreign
from coordination.plans.sources.ignores import CACHES
from coordination.plans.sources.private import Private
from coordination.rules.gitignore import Gitignore
from coordination.rules.text import quote, some

OUTSIDE = "they are outside the plan's source, and in none of its mounts"
DOTENV = "names that start with .env are private"
EXCLUDED = "the source's exclude matches them"
CACHE = "they are caches"
FOREIGN = "they are in a virtual environment, a ledger or an order taken by hand"
IGNORED = "a .gitignore among the files matches them"


def warnings(file: PlanFile, paths: Iterable[str], snapshot: Collection[str]) -> list[str]:
    """Returns a sentence for each reason that keeps some of these files from agents.

    `paths` start at the plan's folder, and those of `snapshot` at its source.
    """
    plan, root = file.plan, file.source
    private, dotenv, caches = Private(plan.source.exclude), Private([]), Gitignore(CACHES)
    writable = [path for agent in plan.agents.values() for path in agent.writable]
    mounts, others = _located(file, plan.mounts.values()), _located(file, [*writable, *plan.skills])

    def inside(path: Path) -> str:
        return path.relative_to(root).as_posix() if root in path.parents else ""

    # A mount that names a private folder hands all of it over. In a wider one, private files stay hidden.
    opened = [mount for mount in mounts if inside(mount) and private.covers(inside(mount), folder=True)]

    def reason(path: Path) -> str:
        name = inside(path)
        if name in snapshot or _under(path, opened):
            return ""
        if not name:
            return "" if _under(path, [*mounts, *others]) else OUTSIDE
        if dotenv.covers(name):
            return DOTENV
        if _under(path, others):
            return ""
        if private.covers(name):
            return EXCLUDED
        if _under(path, mounts):
            return ""
        folders = [folder for folder in path.parents if inside(folder)]
        if any(caches.matches(inside(folder), folder=True) for folder in folders):
            return CACHE
        return FOREIGN if any(is_foreign(str(folder)) for folder in folders) else IGNORED

    by_reason = defaultdict(list)
    for path in sorted(paths):
        if why := reason(file.folder / path):
            by_reason[why].append(quote(path))
    return [f"Agents will not get these files, as {why}: {some(names)}." for why, names in by_reason.items()]


def _located(file: PlanFile, paths: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(file.folder / path)) for path in paths]


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
