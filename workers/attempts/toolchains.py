"""Lists what a strict command may read in order to run at all: the system, toolchains and Wavecard itself."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

ROOT = Path(__file__).parents[2]  # holds Wavecard's packages

SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/etc/resolv.conf", "/proc", "/sys"),
    *("/opt", "/snap", "/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig"),
)
SECRETS_IN_ETC = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private")
# Under the user's home. Each is named narrowly, since a tool often keeps its login beside its programs.
IN_HOME = (
    *(".pyenv", ".local/lib", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs"),
    *(".nvm", ".volta", ".local/share/fnm", ".local/share/pnpm", ".cache/node", ".cache/ms-playwright"),
    *(".rustup", "go/pkg", ".sdkman/candidates", ".jdks", ".m2/repository", ".nuget/packages"),
    *(".rbenv", ".rvm", ".gem/ruby", ".local/share/gem/ruby", ".ghcup", ".opam"),
    *(".asdf", ".tool-versions", ".local/share/mise"),
)
IN_CARGO_HOME = ("registry", "git", "config.toml")
VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("LD_LIBRARY_PATH", "PYENV_ROOT", "NVM_DIR", "JAVA_HOME", "GOROOT", "RUSTUP_HOME"),
)
KNOWN = ("HOME", "PATH", "CARGO_HOME", "GOPATH", *VARIABLES)
BESIDE_BIN = ("bin", "lib", "lib64", "libexec", "include")
MARKS = ("pyvenv.cfg", "conda-meta", "release", "pkg/tool")  # of a venv, conda, a JDK and Go


def readable(env: Mapping[str, str], writable: Sequence[Path] = ()) -> list[Path]:
    """Returns the folders and files that the programs on this environment's PATH need.

    It looks into no writable folder, where a link that one command left would open more to the next.
    """
    planted = tuple(f"{path}/" for path in writable)

    def trusted(name: str) -> str:
        paths = [path for path in env[name].split(os.pathsep) if not f"{path}/".startswith(planted)]
        return os.pathsep.join(paths) or os.environ.get(name, "")

    known = {name: trusted(name) for name in KNOWN if name in env}
    return _readable(tuple(known.items()), tuple(map(_changed_at, known.get("PATH", "").split(os.pathsep))))


@cache
def system_secrets() -> list[Path]:
    """Returns what the system's folders hold for root alone, if that is who this is."""
    return [Path("/etc", name) for name in SECRETS_IN_ETC] if os.getuid() == 0 else []


def _changed_at(folder: str) -> int:
    """Returns a folder's time. A program that updates itself changes its link there."""
    with suppress(OSError, ValueError):
        return os.stat(folder).st_mtime_ns
    return 0


@lru_cache(maxsize=1024)
def _readable(known: tuple[tuple[str, str], ...], _changes: tuple[int, ...]) -> list[Path]:
    env = dict(known)
    home = Path(env.get("HOME") or "/nonexistent")
    paths = [*map(Path, SYSTEM), *(home / name for name in IN_HOME), *_own(home)]
    paths += [Path(env.get("CARGO_HOME") or home / ".cargo", name) for name in IN_CARGO_HOME]
    paths += [folder / "pkg" for folder in _folders(env.get("GOPATH", ""))]
    paths += [path for name in VARIABLES for path in _folders(env.get(name, ""))]
    for folder in _folders(env.get("PATH", "")):
        paths += _installation(folder, home)
        paths += [path for target in _linked_from(folder) for path in _program(target, home)]
    found = {Path(os.path.realpath(path)) for path in set(paths) if os.path.exists(path)}
    found = _without(Path(os.path.realpath(home)), found)
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _without(home: Path, paths: set[Path]) -> set[Path]:
    """Drops the paths that would open the whole home. If that lies in /opt, the rest of /opt stays."""
    kept = paths - {home, *home.parents}
    for folder in home.parents:
        if any(map(folder.is_relative_to, SYSTEM)):
            with suppress(OSError):
                kept |= {each for each in folder.iterdir() if not home.is_relative_to(each.resolve())}
    return kept


def _own(home: Path) -> list[Path]:
    """Returns what `wavecard tool` and `wavecard mcp` need."""
    sites = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    packages = [ROOT / name for name in ("coordination", "dashboard", "workers")]
    pythons = (Path(prefix, "bin") for prefix in (sys.prefix, sys.base_prefix))
    return [*map(Path, sites), *packages, *(path for each in pythons for path in _installation(each, home))]


def _folders(value: str) -> list[Path]:
    return [Path(each) for each in value.split(os.pathsep) if os.path.isabs(each)]


def _installation(folder: Path, home: Path) -> list[Path]:
    """Returns a folder of programs, with the libraries that were installed beside it."""
    prefix = folder.parent
    if folder.name == ".bin" and prefix.name == "node_modules":
        return [prefix]
    if folder.name not in ("bin", "sbin") or prefix == home:
        return [folder]
    if any(os.path.exists(prefix / mark) for mark in MARKS) and not os.path.exists(prefix / ".git"):
        return [prefix]
    shares = prefix != home / ".local"  # where every program of the user keeps its data
    return [folder, *(prefix / name for name in (*BESIDE_BIN, "pyvenv.cfg", *["share"] * shares))]


def _linked_from(folder: Path) -> Iterator[Path]:
    """Yields where the links in a folder of programs lead. The system's own stay within the system."""
    if os.path.realpath(folder) not in ("/bin", "/sbin", "/usr/bin", "/usr/sbin"):
        with suppress(OSError):
            links = [entry.path for entry in os.scandir(folder) if entry.is_symlink()]
            programs = (link for link in links if os.path.isfile(link) and os.access(link, os.X_OK))
            yield from (Path(os.path.realpath(link)) for link in programs)


def _program(file: Path, home: Path) -> list[Path]:
    """Returns what a linked program needs: its npm packages, its installation and that one's Python."""
    if packages := [folder for folder in file.parents if folder.name == "node_modules"]:
        return packages[-1:]
    if file.parent.name != "bin":
        return [file]
    python = Path(os.path.realpath(file.with_name("python")))
    return [*_installation(file.parent, home), *_installation(python.parent, home)]
