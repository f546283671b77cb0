"""Gives package managers and compilers caches that one attempt has to itself. See docs/dependencies.md.

Their usual ones lie in the user's home, where the sandbox lets nothing write, and where one attempt could
leave something for the next. The slot's folder for them is also its XDG_CACHE_HOME.
"""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from coordination.rules.files import Tree
from workers.workbench import disk


class Cache(NamedTuple):
    variable: str
    usual: str  # in the user's home
    settings: Sequence[str] = ()  # the user's, which the tool looks for in the same folder


CACHES = {
    "bun": Cache("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    "cargo": Cache("CARGO_HOME", ".cargo", ["config", "config.toml", "credentials.toml"]),
    "go": Cache("GOPATH", "go"),
    "go-build": Cache("GOCACHE", ".cache/go-build"),
    "gradle": Cache("GRADLE_USER_HOME", ".gradle", ["gradle.properties", "init.gradle", "init.d"]),
    "maven": Cache("MAVEN_OPTS", ".m2/repository"),
    "maven-wrapper": Cache("MAVEN_USER_HOME", ".m2", ["wrapper/dists/*"]),
    "npm": Cache("npm_config_cache", ".npm"),
    "pip": Cache("PIP_CACHE_DIR", ".cache/pip"),
    "pnpm-home": Cache("PNPM_HOME", ".local/share/pnpm"),
    "uv": Cache("UV_CACHE_DIR", ".cache/uv"),
    "uv-python": Cache("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ["[!.]*"]),
    "uv-tools": Cache("UV_TOOL_DIR", ".local/share/uv/tools"),
    "yarn-berry": Cache("YARN_GLOBAL_FOLDER", ".yarn/berry"),
}
# Tools that follow XDG_CACHE_HOME, and cannot do with a cache that they may only read.
WRITERS = {
    "ccache",
    "composer",
    "deno",
    "golangci-lint",
    "node-gyp",
    "pdm",
    "pnpm",
    "pypoetry",
    "yarn",
    "zig",
}
# What these hold has been installed in the project, so a set-up need not keep it.
DOWNLOADS = {"bun", "npm", "pdm", "pip", "pnpm", "pnpm-home", "uv", "yarn"}
# The file that shows that a project uses the tool. Without it, that tool's links are not worth making.
PROJECTS = {
    "cargo": ("Cargo.toml",),
    "gradle": (".gradle", ".gradle.kts"),
    "maven": ("pom.xml",),
    "maven-wrapper": ("mvnw",),
    "uv-python": (".py", "pyproject.toml"),
}
CRATES = ["registry/index/*", "registry/cache/*/*", "git/db/*"]  # so that cargo needs no network for them


class ToolCaches:
    """The caches of one order in one slot. `env` is the worker's, and says where the user's own are."""

    def __init__(self, folder: Path, env: Mapping[str, str], tree: Tree, writable: Collection[Path]) -> None:
        self.folder, self.writable = folder, writable
        self.home = env.get("HOME") or os.path.expanduser("~")
        self.xdg = env.get("XDG_CACHE_HOME") or f"{self.home}/.cache"
        self.usual = {name: f"{self.home}/{cache.usual}" for name, cache in CACHES.items()}
        self.usual["cargo"] = env.get("CARGO_HOME") or self.usual["cargo"]
        self.usual["go"] = env.get("GOPATH", "").partition(os.pathsep)[0] or self.usual["go"]
        paths = "\0".join(tree) + "\0"
        self.used = [name for name, ends in PROJECTS.items() if any(f"{end}\0" in paths for end in ends)]

    def variables(self, given: Collection[str], *, for_setup: bool) -> dict[str, str]:
        """Returns the variables that select the caches, but for those that the plan has `given` a place."""
        env = {"XDG_CACHE_HOME": str(self.folder)}
        for name, (variable, usual, _) in CACHES.items():
            follows = "XDG_CACHE_HOME" in given and usual.startswith(".cache/")
            if not (follows or variable.upper() in given or name == "maven"):
                env[variable] = f"{self.folder}/{name}"
        own, usual = f"{self.folder}/maven", self.usual["maven"]
        if "maven" in self.used and (for_setup or not os.path.isdir(usual) or _maven_reads_two()):
            options = [f"-Dmaven.repo.local={own}", f"-Dmaven.repo.local.tail={usual}"]
            # Maven splits its variable at every space. Java's knows quotes, but is announced by each command.
            env["JAVA_TOOL_OPTIONS" if " " in own + usual else "MAVEN_OPTS"] = shlex.join(options)
        if os.path.isdir(modules := f"{self.usual['go']}/pkg/mod/cache/download"):
            env["GOPROXY"] = f"{Path(modules).absolute().as_uri()},{self._go_proxy()}"
        return env

    def reset(self, *, for_setup: bool = False, taken: Collection[str] = ()) -> None:
        """Empties the caches, and leaves links to what may be read of the user's own.

        A set-up gets only the user's settings, so that it holds all that it needs. `taken` are its names.
        """
        links = {} if for_setup else {name: to for name, to in self._whole() if name not in taken}
        disk.make_folder(str(self.folder), 0o700)
        for entry in list(os.scandir(self.folder)):
            if entry.is_symlink() and links.get(entry.name) == os.readlink(entry):
                del links[entry.name]
            else:
                disk.remove(entry.path)
        for name, target in links.items():
            os.symlink(target, self.folder / name)
        for name in self.used:
            if name not in taken and not (self.folder / name).is_symlink():
                crates = CRATES if name == "cargo" and not for_setup else ()
                self._link(name, [*CACHES[name].settings, *crates])

    def kept(self) -> list[Path]:
        """Returns the caches that a build goes on reading after a set-up has filled them."""
        return [path for path in sorted(self.folder.iterdir()) if path.name not in DOWNLOADS]

    def _whole(self) -> Iterator[tuple[str, str]]:
        """Yields the user's caches that stay in use: other programs', and those that the agent may write."""
        usual = dict(self.usual)
        with suppress(OSError):
            usual |= {name: f"{self.xdg}/{name}" for name in os.listdir(self.xdg)}
        writable = tuple(os.path.join(folder, "") for folder in self.writable)
        for name, path in usual.items():
            shared = f"{os.path.normpath(path)}/".startswith(writable) and os.path.isdir(path)
            if shared or not (name in CACHES or name in WRITERS):
                yield name, path

    def _link(self, name: str, patterns: Sequence[str]) -> None:
        usual = Path(self.usual[name])
        for path in (path for pattern in patterns for path in usual.glob(pattern)):
            (link := self.folder / name / path.relative_to(usual)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)

    def _go_proxy(self) -> str:
        """Returns what `go env -w` has set, which a variable would override, or else Go's default."""
        with suppress(OSError):
            for line in Path(self.home, ".config/go/env").read_text(errors="replace").splitlines():
                if line.startswith("GOPROXY="):
                    return line.removeprefix("GOPROXY=")
        return "https://proxy.golang.org,direct"


@cache
def _maven_reads_two() -> bool:
    """Returns whether Maven can read the user's repository behind another, as it can since 3.9.

    An older one is left with the user's, or it would lose all that is there. The library came with 3.9 too.
    """
    program = shutil.which("mvn")
    return not program or any(Path(program).resolve().parent.parent.glob("lib/maven-resolver-named-locks*"))
