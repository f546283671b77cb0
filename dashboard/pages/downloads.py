"""Serves stored bytes as attachments, so that nothing an agent wrote can run as a page of the dashboard."""

import stat
import tempfile
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath

from django.core.signing import BadSignature
from django.http import FileResponse, Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.cache import patch_cache_control
from django.views.decorators.http import require_safe

from coordination import documents
from coordination.db import store
from coordination.models import Job
from coordination.results.outputs import final_changes
from dashboard.pages.rendering import links
from dashboard.pages.rendering.files import image_type

DELETED = "wavecard-deleted.txt"


@require_safe
def file(request: HttpRequest, token: str) -> FileResponse:
    try:
        data = store.read(links.digest_in(token))
    except (BadSignature, store.Missing):
        raise Http404("There is no such file.") from None
    name = "".join(filter(str.isprintable, PurePosixPath(request.GET.get("name", "")).name)) or "file"
    if drawn := "page" in request.GET:
        data, name = _page(name, data, request.GET["page"]), ""
    kind = image_type(data) or "application/octet-stream"
    response = FileResponse(BytesIO(data), as_attachment=not drawn, filename=name, content_type=kind)
    if drawn:
        patch_cache_control(response, private=True, max_age=3600)
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["X-Content-Type-Options"] = "nosniff"
    return response


def _page(name: str, data: bytes, wanted: str) -> bytes:
    with suppress(ValueError, documents.Unreadable):
        document = documents.read(name, data)
        if document and document.kind != "office" and 1 <= int(wanted) <= len(document.pages):
            return documents.picture(name, data, int(wanted) - 1)
    raise Http404("There is no such page.")


@require_safe
def results(request: HttpRequest, name: str) -> FileResponse:
    return zip_file(get_object_or_404(Job, name=name), unapproved="unapproved" in request.GET)


def zip_file(job: Job, *, unapproved: bool) -> FileResponse:
    changes = final_changes(job, unapproved=unapproved)
    now = timezone.now().timetuple()[:6]
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    with zipfile.ZipFile(spool, "w") as archive:
        for path, change in sorted(changes.items()):
            if change.after:
                entry = zipfile.ZipInfo(path, now)
                plain = stat.S_IFREG | (0o755 if change.executable else 0o644)
                entry.external_attr = (stat.S_IFLNK | 0o777 if change.link else plain) << 16
                archive.writestr(entry, change.link or store.read(change.after), zipfile.ZIP_DEFLATED)
        if deleted := sorted(path for path, change in changes.items() if not change.after):
            archive.writestr(DELETED, "".join(f"{path}\n" for path in deleted))
    spool.seek(0)
    return FileResponse(spool, as_attachment=True, filename=f"{job.name}.zip")
