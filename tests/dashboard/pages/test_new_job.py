import io
import re
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Job
from dashboard.pages import pending_uploads
from tests.dashboard.pages.conftest import words

PLAN = """\
name: pages
agents:
  script: {command: "true"}
steps:
  - id: draft
    each: {page: {files: "**/*.md"}}
    task: Shorten {{ page }}.
    writes: ["short/{{ page }}"]
  - {id: index, needs: [draft], task: List them., writes: [index.txt]}
"""


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return SimpleUploadedFile("files.zip", data.getvalue())


def start(visitor, preview, **changes):
    entry = preview.context["entry"]
    fields = {"plan": entry.plan.replace("\n", "\r\n"), "name": entry.name, "parcel": entry.pending}
    shown = preview.context["changes"].effect.extent if "changes" in preview.context else ""
    return visitor.post("/new/", fields | {"start": entry.stamp, "shown": shown} | changes)


def test_a_plan_is_previewed_with_its_waves_and_briefs_and_then_started(ada, settings):
    preview = ada.post(
        "/new/", {"plan": PLAN, "files": [SimpleUploadedFile(n, b"x") for n in ("a.md", "b.md")]}
    )
    assert "pages: 3 orders in 2 waves" in words(preview)
    assert "The brief of draft/a.md # Order draft/a.md Shorten a.md." in words(preview)
    assert not Job.objects.exists()
    assert start(ada, preview).url == "/jobs/pages/"
    job = Job.objects.get()
    assert (sorted(store.source(job).tree), job.events.first().actor) == (["a.md", "b.md"], "ada")
    assert not list(settings.WAVECARD_HOME.glob(f"parcels/{preview.context['entry'].pending}*"))


def test_a_zipped_folder_brings_its_own_plan(ada):
    upload = zipped({"site/plan.yaml": PLAN.encode("utf-16"), "site/docs/a.md": "x", "__MACOSX/site/._a": ""})
    start(ada, ada.post("/new/", {"zip": upload}))
    assert list(store.source(Job.objects.get()).tree) == ["docs/a.md"]


def test_a_chosen_plan_in_a_legacy_encoding_gets_a_warning(ada):
    plan = SimpleUploadedFile("plan.yaml", PLAN.replace("List them", "Crème brûlée").encode("cp1252"))
    preview = ada.post("/new/", {"plan-file": plan, "zip": zipped({"a.md": "x"})})
    assert "guessed: cp1252, which gives 'Crème', 'brûlée'" in words(preview)


def test_an_error_is_shown_at_its_line_and_the_plan_and_files_are_kept(ada):
    refused = ada.post("/new/", {"plan": PLAN.replace("needs", "neds"), "zip": zipped({"a.md": "x"})})
    assert refused.status_code == 422
    assert "plan.yaml, line 9" in words(refused)
    assert "Did you mean 'needs'?" in words(refused)
    assert '<div class="wrong"><span>9</span>' in refused.text
    assert "2 orders in 2 waves" in words(start(ada, refused, plan=PLAN))


def test_a_plan_edited_after_its_preview_is_previewed_again_and_not_started(ada):
    preview = ada.post("/new/", {"plan": PLAN, "zip": zipped({"a.md": "x"})})
    assert "Lengthen a.md." in words(start(ada, preview, plan=PLAN.replace("Shorten", "Lengthen")))
    assert not Job.objects.exists()


def test_redoing_work_that_was_done_takes_consent(line, ada):
    start(ada, ada.post("/new/", {"plan": PLAN, "zip": zipped({"a.md": "x"})}))
    line.name = "pages"
    line.run()
    asked = ada.post("/new/", {"plan": PLAN.replace("Shorten", "Trim"), "zip": zipped({"a.md": "x"})})
    assert "1 order will be redone" in words(asked)
    assert line.statuses()["draft/a.md"] == "done"
    start(ada, asked)
    assert line.statuses()["draft/a.md"] == "ready"


@pytest.mark.parametrize("path", ["../escaped.md", "/escaped.md", "a/../../escaped.md"])
def test_a_zip_with_a_path_that_escapes_is_refused(ada, settings, path):
    assert "which is refused" in words(ada.post("/new/", {"plan": PLAN, "zip": zipped({path: "x"})}))
    assert not list(settings.WAVECARD_HOME.rglob("escaped.md"))


def test_other_bad_uploads_are_refused_with_the_cause(ada, monkeypatch):
    monkeypatch.setattr(pending_uploads, "UNPACKED", 1000)
    for fields, told in [
        ({"plan": " "}, "There is no plan."),
        ({"zip": SimpleUploadedFile("a.zip", b"not a zip")}, "The zip cannot be read"),
        ({"zip": zipped({})}, "holds no files"),
        ({"zip": zipped({"a.md": "x" * 2000})}, "once unpacked"),
        ({"parcel": "../secret-key"}, "no longer kept"),
        ({"name": "a/b"}, "name"),
    ]:
        refused = ada.post("/new/", {"plan": PLAN} | fields)
        assert (refused.status_code, told in refused.context["refusal"]) == (422, True)


def test_the_preview_gives_a_range_for_a_model_without_tools(ada):
    agent = "{model: 'openai:tiny', tools: [], prices: {input: 100, output: 100}}"
    plan = PLAN.replace('{command: "true"}', agent)
    said = words(ada.post("/new/", {"plan": plan, "files": [SimpleUploadedFile("a.md", b"x")]}))

    assert re.search(r"draft, index will send \d+ to \d+ tokens.* between \$0\.0\d+ and \$0\.1\d\.", said)


def test_a_zips_names_are_read_as_macos_and_powershell_write_them():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for path, system in [
            ("docs\\", 0),
            ("docs\\a.md", 0),
            ("b\\c.md", 3),
            ("GrXXe.md", 3),
            ("KYln.md", 0),
        ]:
            (entry := zipfile.ZipInfo(path)).create_system = system
            archive.writestr(entry, "")
    data = stream.getvalue().replace(b"XX", "ö".encode()).replace(b"KYl", "Köl".encode("cp437"))

    files = pending_uploads.unzip(io.BytesIO(data))

    assert list(files) == ["docs/a.md", "b\\c.md", "Gröe.md", "Köln.md"]
    assert pending_uploads.fetch(pending_uploads.keep(files)) == files


@pytest.mark.parametrize(
    ("place", "value", "told"),
    [(8, 1, "has a password"), (10, 9, "compressed in an unusual way"), (16, 0, "damaged or incomplete")],
)
def test_a_zip_that_cannot_be_read_is_refused_with_its_cause(place, value, told):
    data = bytearray(zipped({"a.md": "x"}).read())
    data[data.index(b"PK\x01\x02") + place] = value
    with pytest.raises(BadInput, match=told):
        pending_uploads.unzip(io.BytesIO(data))
