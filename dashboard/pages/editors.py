"""Turns the files of a fix by hand into the fields of a form, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.http import HttpRequest

from coordination.db import store
from coordination.rules.files import Change, Tree, digest_at
from coordination.rules.limits import KB

EDITABLE = 512 * KB


@dataclass
class Editor:
    path: str
    digest: str | None  # None: there is no such file yet
    original: str | None  # None: binary or large, so it can only be replaced
    text: str
    delete: bool = False
    touched: bool = False  # by the form that was sent

    @property
    def rows(self) -> int:
        return min(max(self.text.count("\n") + 3, 10), 30)

    @property
    def edited(self) -> bytes | None:
        """The edited bytes with the file's own line endings, or None if nothing was edited.

        A browser sends CRLF whatever the file had. An untouched file stays as it is, byte for byte.
        """
        if self.original is None or _plain(self.text) == _plain(self.original):
            return None
        return _plain(self.text).replace("\n", "\r\n" if "\r\n" in self.original else "\n").encode()


def editors_for(paths: Iterable[str], tree: Tree, draft: Sequence[Change]) -> list[Editor]:
    drafted: Mapping[str, str | None] = {change.path: change.after for change in draft}
    editors = []
    for path in paths:
        digest = drafted.get(path) or digest_at(tree, path)
        text = _text(digest) if digest else ""
        editors.append(Editor(path, digest, text, text or "", delete=path in drafted and not drafted[path]))
    return editors


def _text(digest: str) -> str | None:
    data = store.head(digest, EDITABLE + 1)
    try:
        return None if len(data) > EDITABLE or b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
        editor.touched, editor.delete = delete != editor.delete or editor.edited is not None, delete
        if editor.delete:
            files[editor.path] = None
        elif uploads := request.FILES.getlist(f"file-{number}"):
            files[editor.path] = uploads[0].read()
        elif (edited := editor.edited) is not None:
            files[editor.path] = edited
        elif editor.digest:
            files[editor.path] = store.read(editor.digest)
    if path := request.POST.get("new-path", "").strip():
        files[path] = _plain(request.POST.get("new-text", "")).encode()
    return files
