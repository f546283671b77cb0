"""Turns the files of a fix by hand into the fields of a form, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.http import HttpRequest

from coordination.db import store
from coordination.errors import Refused
from coordination.rules.decoding import Decoded, NotText, decode
from coordination.rules.files import Change, Tree
from coordination.rules.limits import KB
from coordination.rules.rewriting import DoesNotFit, rewritten
from coordination.rules.text import with_lf

EDITABLE = 512 * KB


@dataclass
class Editor:
    path: str
    digest: str | None  # None: there is no such file yet
    original: Decoded | None  # None: a link, binary or large, so it can only be replaced
    text: str
    delete: bool = False
    to_utf8: bool = False
    touched: bool = False  # by the form that was sent
    link: str = ""

    @property
    def rows(self) -> int:
        return min(max(self.text.count("\n") + 3, 10), 30)

    @property
    def is_legacy(self) -> bool:
        """Whether its encoding lacks some characters."""
        return bool(self.original and not self.original.encoding.startswith("utf"))

    @property
    def is_edited(self) -> bool:
        """Whether it is to be written. An untouched file stays as it is, byte for byte."""
        return self.original is not None and (self.to_utf8 or with_lf(self.text) != self.original.plain)

    def edited(self) -> bytes:
        """Returns the text in the file's own form. A browser sends CRLF whatever the file had."""
        assert self.original
        old = self.original.text.encode() if self.to_utf8 else store.read(self.digest) if self.digest else b""
        try:
            return rewritten(self.path, old, with_lf(self.text))
        except DoesNotFit as error:
            raise Refused(f"{error} Replace that character, or tick “Save as UTF-8”.") from None


def editors_for(paths: Iterable[str], tree: Tree, draft: Sequence[Change]) -> list[Editor]:
    drafted = {change.path: change.file for change in draft}
    editors = []
    for path in paths:
        file, deleted = drafted.get(path) or tree.get(path), path in drafted and not drafted[path]
        digest, link = (file.digest, file.link) if file else (None, "")
        original = None if link else _decoded(digest)
        editors.append(Editor(path, digest, original, original.plain if original else "", deleted, link=link))
    return editors


def _decoded(digest: str | None) -> Decoded | None:
    data = store.head(digest, EDITABLE + 1) if digest else b""
    try:
        return None if len(data) > EDITABLE else decode(data)
    except NotText:
        return None


def handed_in(
    request: HttpRequest, editors: Sequence[Editor], draft: Sequence[Change]
) -> dict[str, bytes | None]:
    """Returns the whole draft, with the edits on top.

    The editors keep what was typed, in case it is refused.
    """
    files = {change.path: store.read(change.after) if change.after else None for change in draft}
    for number, editor in enumerate(editors):
        editor.text = request.POST.get(f"text-{number}", editor.text)
        delete = f"delete-{number}" in request.POST
        editor.to_utf8 = f"utf8-{number}" in request.POST
        editor.touched, editor.delete = delete != editor.delete or editor.is_edited, delete
    for number, editor in enumerate(editors):
        if editor.delete:
            files[editor.path] = None
        elif uploads := request.FILES.getlist(f"file-{number}"):
            files[editor.path] = uploads[0].read()
        elif editor.is_edited:
            files[editor.path] = editor.edited()
        elif editor.digest:
            files[editor.path] = store.read(editor.digest)
    if path := request.POST.get("new-path", "").strip():
        files[path] = with_lf(request.POST.get("new-text", "")).encode()
    return files
