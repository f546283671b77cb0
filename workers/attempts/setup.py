"""Sees to it that a workbench has what the plan's `setup` installs, for the very files that it holds."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from filelock import Timeout

from coordination.db import store
from coordination.errors import Refused
from coordination.plans.expanding.checks import guarded_by
from coordination.plans.spec import Plan
from coordination.rules import links
from coordination.rules.ecosystems import lock_files
from coordination.rules.files import Tree, canonical, digest
from coordination.rules.outcomes import SETUP_FAILED
from coordination.rules.text import elided
from workers.processes.runner import Exit, Stop
from workers.workbench import remove, setups
from workers.workbench.keeping import Keeper, Unkeepable, find_kept
from workers.workbench.kept import Original
from workers.workbench.tool_caches import ToolCaches
from workers.workdir import Slot, setups_folder

LOG = 8000  # characters of the command's output in a reason
POLL = 0.05  # seconds

Install = Callable[[str, Tree], tuple[Exit, str]]  # runs a command on a tree; its output comes masked


class SetupFailed(Refused):
    pass


class Dependencies:
    """The set-up of one order in one slot. `start` is the tree that the order starts from."""

    def __init__(
        self, slot: Slot, plan: Plan, source: store.Source, start: Tree, caches: ToolCaches, halt: Stop
    ) -> None:
        assert plan.setup
        self.slot, self.plan, self.spec, self.source = slot, plan, plan.setup, source
        self.start, self.caches, self.halt = start, caches, halt
        self._known = {id(tree): self._read_inputs(tree) for tree in (source.tree, start)}
        self._since = time.time()
        self._copied: Mapping[str, str] = {}  # by the set-up that the order started with

    def prepare(self, tree: Tree, install: Install) -> None:
        """Has the slot hold the set-up for this tree, made if need be. That may overwrite its workbench.

        What an installer copied of the source, as `pip install .` does, counts like a lock file: or else
        checks would test the copy.
        """
        inputs = self._inputs(tree)
        earliest = next(each for each in (self.source.tree, self.start, tree) if self._inputs(each) == inputs)
        original = self._hold(inputs, earliest, install)
        if tree is self.start:
            self._copied = original.copied
        if stale := _changed(original.copied, tree):
            original = self._hold(inputs | stale, tree if self.differs_for(tree) else self.start, install)
        assert self.slot.setup
        if not self.slot.setup.copy:
            self.slot.bench.lay({})  # build tools go by times, so no source file may be older than a kept one
            self.slot.setup.lend(original, self.slot.folder)

    def differs_for(self, tree: Tree) -> bool:
        """Returns whether this tree needs another set-up than the order started with."""
        before, after = ((self._inputs(each), _changed(self._copied, each)) for each in (self.start, tree))
        return before != after

    def ensure_writable(self, paths: Iterable[str]) -> None:
        """Refuses files that an order is to write, if they would be taken for the set-up's and dropped."""
        for root, path in product(self.slot.kept("bench"), paths):
            if f"{path}/".startswith(f"{root}/"):
                raise SetupFailed(
                    f"{SETUP_FAILED}: it keeps {root}, so no order can write {path}. Narrow its `keep`."
                )

    def variables(self, path: str) -> dict[str, str]:
        """Returns the variables that put the kept programs on this PATH, and select a kept venv."""
        roots = [self.slot.bench.path / root for root in self.slot.kept("bench")]
        tops = [root for root in roots if root.parent == self.slot.bench.path]
        venvs = [root for root in tops if (root / "pyvenv.cfg").exists()][:1]
        folders = [*(venv / "bin" for venv in venvs), *(r / ".bin" for r in tops if r.name == "node_modules")]
        env = {"PATH": os.pathsep.join([*map(str, folders), path])}
        for venv in venvs:  # `uv run` takes a copied project for a changed one, and would need the network
            env |= {"VIRTUAL_ENV": str(venv)} | ({} if "UV_NO_SYNC" in self.plan.env else {"UV_NO_SYNC": "1"})
        return env

    def _inputs(self, tree: Tree) -> dict[str, str]:
        return self._known[id(tree)] if id(tree) in self._known else self._read_inputs(tree)

    def _read_inputs(self, tree: Tree) -> dict[str, str]:
        """Returns the digests of the files that say what is to be installed."""
        paths = [*lock_files(tree), *guarded_by([{"run": self.spec.run}], tree)]
        return links.followed(paths, tree.get)

    def _hold(self, inputs: Mapping[str, str], tree: Tree, install: Install) -> Original:
        # An output's own code runs as it is installed. Until that output is accepted, no other order gets it.
        private = tree is not self.source.tree and tree is not self.start and sorted(tree.items())
        terms = [
            self.spec.dump() | {"hosts": None},
            self.plan.env,
            self.plan.venv,
            self.source.folder,
            str(setups_folder()),
        ]
        key = digest(canonical([*terms, inputs, private]))[:24]
        if not self.slot.setup or self.slot.setup.key != key:
            self.slot.release_setup()
            self.slot.setup = setups.Setup(setups_folder(), key)
        setup = self.slot.setup
        if original := setup.copy.original if setup.copy else setup.original():
            return original
        with self._turn(setup):
            return setup.original() or self._make(setup, tree, install)

    @contextmanager
    def _turn(self, setup: setups.Setup) -> Iterator[None]:
        """Waits while another slot makes this set-up. If that failed, so does this one."""
        while True:
            try:
                setup.making.acquire(blocking=False)
                break
            except Timeout:
                if self.halt.wait(POLL):
                    raise SetupFailed(f"The set-up was stopped ({self.halt.why}).") from None
        try:
            if setup.failure.exists():
                failed_at, reason = json.loads(setup.failure.read_bytes())
                if self._since < failed_at < time.time():
                    raise SetupFailed(reason)
            yield
        finally:
            setup.making.release()

    def _make(self, setup: setups.Setup, tree: Tree, install: Install) -> Original:
        bench = self.slot.bench.path
        setups.delete_unused(setups_folder())
        remove(setup.files)
        ended, said = install(self.spec.run, tree)
        if ended.stopped not in ("", "timeout"):
            raise SetupFailed(f"The set-up was stopped ({ended.stopped}).")
        try:
            if problem := _problem(ended, self.plan.timeout):
                raise Unkeepable(problem)
            roots = [*(bench / path for path in find_kept(bench, tree, self.spec.keep)), *self.caches.kept()]
            original = Keeper(bench, tree, Path(self.source.folder)).keep(roots, setup.files)
        except Unkeepable as error:
            log = f"It said:\n{elided(said.strip(), LOG)}" if said.strip() else "It said nothing."
            reason = f"{SETUP_FAILED}: `{elided(self.spec.run.strip(), 200)}` {error} {log}"
            (partial := setup.failure.with_suffix(".part")).write_text(json.dumps([time.time(), reason]))
            partial.replace(setup.failure)
            raise SetupFailed(reason) from None
        setup.store(original)
        return original


def _changed(digests: Mapping[str, str], tree: Tree) -> dict[str, str]:
    """Returns the tree's digests for those of these files that differ in it, and "" for one that is gone."""
    now = {path: tree[path].digest if path in tree else "" for path in digests}
    return {path: found for path, found in now.items() if found != digests[path]}


def _problem(ended: Exit, timeout: float) -> str:
    if ended.stopped:
        return f"took longer than the plan's `timeout` of {timeout:g} s."
    if ended.missing:
        return f"could not start: {ended.missing}."
    return f"exited with code {ended.code}." if ended.code else ""
