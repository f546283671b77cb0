"""Implements the model agent's file tools. They run outside the sandbox, so each path is judged here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pydantic_ai.messages import BinaryContent

from coordination import documents
from coordination.errors import Refused
from coordination.rules.cells import check_path, show
from coordination.rules.decoding import NotText, decode
from coordination.rules.limits import FILE_BYTES, MB
from coordination.rules.rewriting import DoesNotFit, rewritten
from workers.agents.base import SCRATCH, Assignment
from workers.agents.model import providers, views
from workers.workbench.in_memory import MemoryBench

PAGE = 50_000  # characters in one answer
RECODE = "Use other characters. Only if the task allows UTF-8, delete the file and then write it anew."
COMMAND_BYTES = 100_000  # `exec` fails on an argument of 128 KiB


class Files:
    def __init__(self, assignment: Assignment, takes_pdf: bool = False) -> None:
        self._assignment = assignment
        self._as_text = {*(assignment.spec.as_text or ()), *([] if takes_pdf else ["pdf"])}
        self._attached: list[views.Attachment] = []  # so far: every request holds them all again
        self._sent = 0  # of those
        self._mounts = {f"${name}": folder.resolve() for name, folder in assignment.mounts.items()}

    @cached_property
    def _bench(self) -> Path:
        return self._assignment.bench.resolve()

    @cached_property
    def _scratch(self) -> Path:
        return self._assignment.scratch.resolve()

    def list_files(self, path: str = ".") -> str:
        with self._at(path) as folder, os.scandir(folder) as entries:
            names = sorted(map(_listed, entries))
        return page("\n".join(names)) or "The folder is empty."

    def read_file(self, path: str, offset: int = 0) -> str:
        text = self.show(path, offset, offset + PAGE)
        if len(text) <= offset + PAGE:
            return text[offset:]
        return f"{text[offset : offset + PAGE]}\n[The file goes on. Read it with offset {offset + PAGE}.]"

    def write_file(self, path: str, text: str) -> str:
        self.save(path, text, RECODE)
        return f"Wrote {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        try:
            text = decode(self._bytes(path)).plain
        except NotText:
            raise Refused(f"{path} is not text, so it cannot be edited.") from None
        old, new = (passage.replace("\r\n", "\n") for passage in (old, new))
        if (count := text.count(old)) != 1:
            raise Refused(f"That passage occurs {count} times in {path}, and must occur once.")
        return self.write_file(path, text.replace(old, new))

    def delete_file(self, path: str) -> str:
        with self._at(path, write=True, follow=False) as file:
            file.unlink()
        return f"Deleted {path}."

    def run(self, command: str) -> str:
        if len(command.encode()) > COMMAND_BYTES:
            raise Refused(f"A command may hold {COMMAND_BYTES:,} bytes. Write a longer one to a file first.")
        output = bytearray()

        def keep(chunk: bytes) -> None:
            output.extend(chunk)
            del output[PAGE // 2 : -PAGE // 2]

        listed = {*self._assignment.spec.secrets, *self._assignment.spec.env}
        hidden = {name: "" for name in providers.variables(self._assignment.spec) if name not in listed}
        exit = self._assignment.execute(["sh", "-c", command], env=hidden, on_stdout=keep, on_stderr=keep)
        if len(output) == PAGE:
            output[PAGE // 2 : PAGE // 2] = b"\n[The middle is left out.]\n"
        return f"{output.decode(errors='replace')}\n[Exit code {exit.code}]".lstrip("\n")

    def show(self, path: str, start: int = 0, end: int | None = None) -> str:
        """Returns a file's whole text for the model, and attaches what belongs to one part of it."""
        data = self._bytes(path)
        editable = self._is_editable(path)
        view = views.view(path, data, self._as_text - {"html"} if editable else self._as_text, self._attached)
        views.check_amount(views.amount(self._attached)[0] + view.pages(start, end))
        attached = [*self._attached, *view.attachments(start, end)]
        views.check_amount(*views.amount(attached))
        self._attached = attached
        return view.text

    def _is_editable(self, path: str) -> bool:
        return self._assignment.cell.covers(os.path.relpath(self._bench / path, self._bench))

    def attachments(self) -> list[str | BinaryContent]:
        """Returns what was attached since the last call, each after a line that names it."""
        new, self._sent = self._attached[self._sent :], len(self._attached)
        return [
            part
            for each in new
            for part in (f"Attached: {each.label}", BinaryContent(each.data, media_type=each.media_type))
        ]

    def save(self, path: str, text: str, advice: str) -> None:
        """Writes a text in the form that the file has. `advice` is for a text that does not fit that."""
        with self._at(path, write=True) as file:
            data = _replacing(path, self._bytes(path) if file.exists() else b"", text, advice)
            self._assignment.with_room(lambda: file.parent.mkdir(parents=True, exist_ok=True))
            self._assignment.with_room(lambda: file.write_bytes(data))

    def _bytes(self, path: str) -> bytes:
        with self._at(path) as file:
            if file.stat().st_size > FILE_BYTES:
                raise Refused(f"{path} is larger than {FILE_BYTES // MB} MB.")
            if not file.is_file():
                raise Refused(f"{path} is not a regular file.")
            return file.read_bytes()

    @contextmanager
    def _at(self, path: str, write: bool = False, follow: bool = True) -> Iterator[Path]:
        """Yields the real path that a path leads to, or refuses it. `follow` is for a link at its end.

        No process of the attempt outlives `run`, so no link can change meanwhile.
        """
        start, _, rest = path.partition("/")
        if start in self._mounts and write:
            raise Refused(f"{start} is read-only.")
        root = self._mounts.get(start) or (self._scratch if start == SCRATCH else None)
        given = f"{root}/{rest}" if root else path
        allowed = [self._mounts[start]] if start in self._mounts else [self._bench, self._scratch]
        try:
            named = self._bench / given
            end = named.name if not follow and named.is_symlink() else ""
            real = Path(os.path.realpath(named.parent if end else named))
            inside = any(map(real.is_relative_to, allowed)) or (not write and self._is_listed(real))
            # `realpath` gives up at a loop or a very long path, and leaves the links after it as they are.
            if not inside or any(part.is_symlink() for part in (real, *real.parents)):
                raise Refused(f"{path} is outside the workbench and the scratch folder.")
            real /= end
            if start in self._mounts and self._is_hidden(real, self._mounts[start]):
                raise Refused(f"{path} is hidden from agents.")
            if write:
                self._admit(real, path)
            yield real
        except OSError as error:
            raise Refused(f"{path}: {error.strerror}.") from None

    def _is_listed(self, real: Path) -> bool:
        """Returns whether the plan's sandbox lists a path. In /proc, this process would read itself."""
        hidden = [*map(os.path.realpath, self._assignment.hidden), "/proc", "/dev"]
        listed = map(os.path.realpath, self._assignment.listed)
        return any(map(real.is_relative_to, listed)) and not any(map(real.is_relative_to, hidden))

    def _is_hidden(self, real: Path, mount: Path) -> bool:
        hidden = (Path(os.path.realpath(path)) for path in self._assignment.hidden)
        return any(real.is_relative_to(path) and mount in path.parents for path in hidden)

    def _admit(self, real: Path, path: str) -> None:
        """Refuses a write to anything but a regular file in the cell or the scratch folder."""
        if real.exists() and not (real.is_file() or real.is_symlink()):  # opening a pipe would block the slot
            raise Refused(f"{path} is not a regular file.")
        if real.is_relative_to(self._scratch):
            return
        cell, relative = self._assignment.cell, real.relative_to(self._bench).as_posix()
        if not cell.covers(relative):
            raise Refused(f"{path} is outside your cell: {', '.join(map(show, cell.patterns)) or 'none'}.")
        try:
            check_path(relative)
        except ValueError as error:
            raise Refused(f"{path}: {error}.") from None


class FilesInMemory(Files):
    """Shows and saves a reply's files, where its attempt has no folder."""

    def __init__(self, assignment: Assignment, memory: MemoryBench, takes_pdf: bool) -> None:
        super().__init__(assignment, takes_pdf)
        self._memory = memory

    def save(self, path: str, text: str, advice: str) -> None:
        self._memory.write(path, _replacing(path, self._memory.content(path) or b"", text, advice))

    def _is_editable(self, path: str) -> bool:
        return self._assignment.cell.covers(path)

    def _bytes(self, path: str) -> bytes:
        if (data := self._memory.content(path)) is None:
            raise Refused(f"{path}: No such file or directory.")
        return data


def _replacing(path: str, old: bytes, text: str, advice: str) -> bytes:
    if documents.kind_of(path, old) and not old.isascii():
        raise Refused(f"{path} is a document or an image, which a text cannot replace.")
    try:
        return rewritten(path, old, text)
    except DoesNotFit as error:
        raise Refused(f"{error} {advice}") from None


def _listed(entry: os.DirEntry[str]) -> str:
    return (
        f"{entry.name} -> {os.readlink(entry)}" if entry.is_symlink() else entry.name + "/" * entry.is_dir()
    )


def page(text: str) -> str:
    """Cuts a text down to one answer's length, and says how much is left out."""
    if len(text) <= PAGE:
        return text
    return f"{text[:PAGE]}\n[{len(text) - PAGE:,} more characters are left out.]"
