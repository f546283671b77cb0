"""Knows the files in which projects declare their dependencies, and how tools say that one is missing."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple


class Ecosystem(NamedTuple):
    locks: dict[str, str]  # each kind of lock file, with the command that installs from it
    manifests: dict[str, str]  # the same, for a project that has no lock file
    keep: str
    programs: str  # a pattern for the words by which a command shows that it is for such a project


VENV = "python3 -m venv .venv && .venv/bin/pip install"
ECOSYSTEMS = [
    Ecosystem(
        {
            "package-lock.json": "npm ci",
            "npm-shrinkwrap.json": "npm ci",
            "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
            "yarn.lock": "yarn install --frozen-lockfile",
            "bun.lock": "bun install --frozen-lockfile",
            "bun.lockb": "bun install --frozen-lockfile",
        },
        {"package.json": "npm install"},
        "node_modules",
        r"npm|npx|pnpm|yarn|bun|tsc|vitest|jest|eslint|node_modules",
    ),
    Ecosystem(
        {
            "uv.lock": "uv sync --locked",
            "poetry.lock": "python3 -m venv .venv && poetry install",
            "pdm.lock": "pdm sync",
            "Pipfile.lock": "mkdir .venv && pipenv sync --dev",
        },
        {
            "requirements.txt": f"{VENV} -r requirements.txt",
            **dict.fromkeys(["pyproject.toml", "setup.py", "setup.cfg"], f"{VENV} -e ."),
        },
        ".venv",
        r"\.venv|python3?|pytest|mypy|ruff|uv|poetry",
    ),
    Ecosystem({"Cargo.lock": "cargo build --all-targets"}, {"Cargo.toml": "cargo build"}, "target", "cargo"),
    Ecosystem({"go.sum": "go build ./..."}, {"go.mod": "go build ./..."}, "", ""),
    Ecosystem({"composer.lock": "composer install"}, {"composer.json": "composer install"}, "vendor", ""),
    Ecosystem({}, {"pom.xml": "mvn dependency:go-offline"}, "", ""),
    Ecosystem({}, dict.fromkeys(["build.gradle", "build.gradle.kts"], "gradle assemble"), "", ""),
]
# Lock files in general, and the files that settle what an installer does with one.
LOCK = re.compile(
    r".*[.-]lock(b|file|\.json|\.ya?ml|\.toml)?|npm-shrinkwrap\.json|go\.(work\.)?sum|pylock.*\.toml"
    r"|.*(requirements|constraints).*\.txt|Package\.resolved|libs\.versions\.toml|pnpm-workspace\.yaml"
    r"|\.npmrc|\.yarnrc(\.yml)?|\.nvmrc|\.(python|node)-version|rust-toolchain(\.toml)?"
)
INSTALLS = re.compile(r"\b(npm|pnpm|yarn|bun) +(ci|i|install)\b")
MISSING = re.compile(
    r"^[^:\n]*sh: (?:(?:line )?\d+: )?(?P<program>[^:\n]+): (?:command )?not found"
    r"|(?:Cannot find (?:module|package)|No module named) '?(?P<module>[@\w][\w@./-]*)"
    r"|This is not the (?P<decoy>tsc) command|npx canceled due to missing (?P<some>packages)",
    re.MULTILINE,
)


def lock_files(paths: Iterable[str]) -> list[str]:
    """Returns the files that say what a set-up installs: lock files, and manifests that have none."""
    names = {path: path.rpartition("/")[2] for path in paths}
    found = {name for name in set(names.values()) if _is_lock(name)}
    unlocked = {name for each in ECOSYSTEMS if found.isdisjoint(each.locks) for name in each.manifests}
    wanted = found | unlocked
    return sorted(path for path, name in names.items() if name in wanted or "/requirements/" in f"/{path}")


def suggest_setup(paths: Collection[str], command: str = "") -> str:
    """Returns a `setup` line for a source with these files, or "". One that the command needs goes first."""
    for each in sorted(ECOSYSTEMS, key=lambda each: not _uses(command, each)):
        for name, run in (each.locks | each.manifests).items():
            if name in paths:
                return f"setup: {{run: {run}{f', keep: [{each.keep}]' if each.keep else ''}}}"
    return ""


def needs_node_modules(command: str) -> bool:
    """Returns whether the command runs a JavaScript project's tools, without installing them first."""
    return _uses(command, ECOSYSTEMS[0]) and not INSTALLS.search(command)


def needs_venv(command: str) -> bool:
    """Returns whether the command runs a Python project's tools, with nothing that installs them."""
    return _uses(command, ECOSYSTEMS[1]) and not re.search(r"\b(uvx?|pip|tox|nox|hatch)\b", command)


def missing_dependency(output: str, own: Iterable[str]) -> str:
    """Returns the program or package that a command's output says is missing, or "".

    A module that is named like one of the `own` paths, or like a folder of theirs, is work yet to be done.
    """
    stems = {posixpath.splitext(name)[0] for path in own for name in path.split("/")}
    for found in MISSING.finditer(output):
        name = found[found.lastgroup or 0].rstrip(".")
        if not (found["module"] and re.split(r"[./]", name)[0] in stems):
            return name
    return ""


@lru_cache(maxsize=65536)  # each attempt asks about every name in its tree
def _is_lock(name: str) -> bool:
    return bool(LOCK.fullmatch(name))


def _uses(command: str, ecosystem: Ecosystem) -> bool:
    return bool(ecosystem.programs and re.search(rf"(?<![\w.-])({ecosystem.programs})(?![\w.-])", command))
