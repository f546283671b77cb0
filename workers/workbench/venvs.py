"""Mirrors a virtual environment, so that its editable installs point at the workbench.

The user's own names the user's folder, so a check would test the original, and find there any module
that the attempt deleted. A slot gets a mirror of it: links to every package, and rewritten copies of the
few files that name the source. Unlike PYTHONPATH, that holds under `python -I` and for a check that sets
its own.
"""

import ast
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coordination.errors import Refused
from workers.workbench.disk import remove

QUOTED_PATH = re.compile(r"""(['"])/(?:\\.|(?!\1)[^\\\n])*\1""")
PYTHON_SCRIPT = re.compile(rb"#!(/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)\n")
LONGEST_SHEBANG = 120


class BadVenv(Refused):
    pass


def locate(origin: str | Path, venv: str) -> Path:
    folder = Path(os.path.realpath(Path(origin, os.path.expanduser(venv))))
    if not (folder / "bin" / "python").exists() or not _site_packages(folder):
        raise BadVenv(f"There is no virtual environment at {folder}. Create it, or correct the plan's venv.")
    return folder


def _site_packages(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib*/*/site-packages"))


@dataclass(frozen=True)
class Mirror:
    venv: Path
    source: Path
    bench: Path
    folder: Path

    def activate(self, env: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that select the mirror. It is built again when a package comes or goes."""
        watched = [self.venv / "bin", *_site_packages(self.venv)]
        state, stamp = ascii([self, *(path.stat().st_mtime_ns for path in watched)]), self.folder / "mirrors"
        if not stamp.exists() or stamp.read_text() != state:
            self._build()
            stamp.write_text(state)
        return {"VIRTUAL_ENV": str(self.folder), "PATH": f"{self.folder / 'bin'}{os.pathsep}{env['PATH']}"}

    def redirects(self) -> bool:
        """Returns whether the environment has an editable install of something in the source."""
        texts = (text for site in _site_packages(self.venv) for _, text in self._entries(site))
        return any(str(self.bench) in text for text in texts if text)

    def _build(self) -> None:
        remove(self.folder)
        (self.folder / "bin").mkdir(parents=True)
        config = self.venv / "pyvenv.cfg"  # a conda environment has none
        home = b"home = %s\ninclude-system-site-packages = false\n" % bytes(self.venv / "bin")
        (self.folder / config.name).write_bytes(config.read_bytes() if config.exists() else home)
        for entry in self.venv.iterdir():
            if entry.name in ("etc", "include", "share"):
                (self.folder / entry.name).symlink_to(entry)
        for program in (self.venv / "bin").iterdir():
            self._program(program, self.folder / "bin" / program.name)
        for site in _site_packages(self.venv):
            (mirror := self.folder / site.relative_to(self.venv)).mkdir(parents=True)
            for entry, text in self._entries(site):
                if text is None:
                    (mirror / entry.name).symlink_to(self._moved(entry) or entry)
                else:
                    (mirror / entry.name).write_bytes(os.fsencode(text))

    def _program(self, program: Path, copy: Path) -> None:
        """Links to a program, or copies a Python script with the mirror's Python in its first line."""
        header = None
        with suppress(OSError), program.open("rb") as file:
            header = PYTHON_SCRIPT.match(file.read(4096))
        if header is None:
            return copy.symlink_to(program)
        python = str(self.folder / "bin" / "python")
        if len(os.fsencode(python)) > LONGEST_SHEBANG or re.search(r"\s", python):
            python = f"/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''"
        copy.write_bytes(os.fsencode(f"#!{python}\n") + program.read_bytes()[header.end() :])
        return copy.chmod(0o755)

    def _entries(self, site: Path) -> Iterator[tuple[Path, str | None]]:
        """Yields each entry, with its new text if it is a path file or an import hook that names paths."""
        for entry in site.iterdir():
            hook = entry.suffix == ".py" and entry.name.startswith("_")
            if (hook or entry.suffix in (".pth", ".egg-link")) and entry.is_file():
                lines = os.fsdecode(entry.read_bytes()).split("\n")
                yield entry, "\n".join(self._code(line) if hook else self._line(line, site) for line in lines)
            elif entry.name != "__pycache__":
                yield entry, None

    def _line(self, line: str, site: Path) -> str:
        if not line.strip() or line.startswith(("#", "import ", "import\t")):
            return self._code(line)
        path = site / line.rstrip()
        if Path(os.path.realpath(path)) in self.source.parents and (self.source / "__init__.py").exists():
            raise BadVenv(
                f"The venv imports {self.source.name} from {path}, which is outside the source, so checks "
                "would test the original. Make that folder the plan's source."
            )
        return str(self._moved(path) or path)

    def _code(self, line: str) -> str:
        def replace(found: re.Match[str]) -> str:
            with suppress(SyntaxError, ValueError):
                if moved := self._moved(Path(ast.literal_eval(found[0]))):
                    return repr(str(moved))
            return found[0]

        return QUOTED_PATH.sub(replace, line)

    def _moved(self, path: Path) -> Path | None:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.source) and not real.is_relative_to(self.venv):
            return self.bench / real.relative_to(self.source)
        return None


def has_editable(venv: Path, source: Path) -> bool:
    """Returns whether the venv has an editable install of something in the source."""
    return Mirror(venv, source, Path("/wavecard-workbench"), venv).redirects()
