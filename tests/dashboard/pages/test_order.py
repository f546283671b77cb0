import re
from dataclasses import replace
from html import unescape

from coordination.actions.hand_in import hand_in
from coordination.db import blobs
from coordination.models import Attempt
from dashboard.pages.presenters import timeline
from dashboard.pages.presenters.reading import address
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import words
from tests.support.plans import step


def url_of(order):
    return f"/jobs/{order.job.name}/orders/{order.pk}/"


def downloads(response):
    return [unescape(url) for url in re.findall(r'href="(/files/[^"]+)"', response.text)]


def test_the_timeline_gives_each_attempt_with_its_reason_checks_cost_and_changes(line, viewer):
    line.submit([step("draft")])
    line.finish(line.claim(), {"draft.txt": "one\n"}, fails="Too short", cost=0.5)
    line.finish(line.claim(), {"draft.txt": "one\ntwo\n"}, cost=0.25)
    line.answer("accept")
    approval, second, first = re.split(
        r"Attempt \d (?=passed|failed)", viewer.read(url_of(line.order("draft")))
    )
    assert "Accepted by owner" in approval
    assert "$0.25" in second
    assert (
        "The reason it was given Attempt 1: Too short in draft ✓ self-check passed ✓ re-check passed"
        in second
    )
    assert re.search(r"What changed since attempt 1 .* \+ two", second)
    assert "The log Worked on draft." in second
    assert "$0.50" in first
    assert "✗ self-check failed Too short in draft" in first
    assert "The brief # Order draft Do draft." in first


def test_the_tail_of_a_running_attempt_reaches_a_poll(line, viewer):
    line.submit([step("draft")])
    assert "It waits for a free slot" in viewer.read(url_of(line.order("draft")))
    line.claim()
    seen = viewer.get(url_of(line.order("draft")))
    assert viewer.poll(seen).status_code == 204
    Attempt.objects.update(tail="Reading page 4")
    assert "Reading page 4" in viewer.poll(seen).text


def test_an_operator_retries_with_a_note_and_a_refusal_keeps_it(line, ada):
    scenes.settled(line)
    url = url_of(line.order("draft/1"))
    assert "It waits for an answer." in ada.read(url)
    assert ada.post(f"{url}steer/", {"command": "retry", "note": "Longer."}).url == url
    refused = ada.post(f"{url}steer/", {"command": "retry", "note": "Much longer."})
    assert "nothing to retry" in words(refused)
    assert "Much longer.</textarea>" in refused.text
    assert "Longer." in line.claim().brief.text


def test_every_file_of_a_large_output_can_be_read(line, viewer):
    line.submit([step("draft", writes=["out/*"])])
    line.finish(line.claim(), {f"out/{n:02}.txt": f"text {n}" for n in range(12)})
    url = url_of(line.order("draft"))
    assert "See all the files: 9 more" in viewer.read(url)
    assert "text 11" in viewer.read(f"{url}attempts/1/", page=2)


def test_100_mb_of_output_leaves_pages_small_and_is_never_loaded(line, viewer, monkeypatch):
    line.submit([step("draft", writes=["a.md", "b.json"])], {"a.md": "before"})
    claim = line.claim()
    work = line.work_of(claim, {"a.md": b"word " * 10_000_000, "b.json": b"[1]\n" * 12_500_000})
    hand_in(claim.attempt.pk, replace(work, log="line\n" * 200_000))
    huge, fetch = {change.after for change in work.output.changes}, blobs.fetch_found

    def careful(digests):
        digests = set(digests)
        assert not digests & huge
        return fetch(digests)

    monkeypatch.setattr(blobs, "fetch_found", careful)
    for url in (url_of(line.order("draft")), address(line.item())):
        response = viewer.get(url)
        assert "This is the first 48 KB of 47.7 MB." in words(response)
        assert len(response.content) < 1_500_000


def test_markup_from_agents_and_people_stays_text_on_every_page(line, ada):
    accept, failure = scenes.hostile(line)
    orders = [url_of(order) for order in line.job.orders.all()]
    deeper = [f"{url}{part}" for url in orders for part in ("", "fix/", "attempts/1/")]
    for url in ("/", "/jobs/hostile/", "/jobs/hostile/history/", address(accept), address(failure), *deeper):
        response = ada.get(url)
        assert scenes.TRAP in words(response)
        assert not re.search(
            r"<(img src=x|script>|b onclick|svg onload|i>)|href=.javascript|src=.http", response.text
        )


def test_a_download_cannot_run_as_a_page(line, viewer):
    line.submit([step("draft", writes=["a.html", "b.svg", "c.png"])])
    files = {
        "a.html": b"<script>alert(1)</script>",
        "b.svg": b"<svg onload='alert(1)'/>",
        "c.png": scenes.PNG,
    }
    line.finish(line.claim(), files)
    responses = [viewer.get(url) for url in downloads(viewer.get(address(line.item())))]
    assert [response.getvalue() for response in responses] == list(files.values())
    assert [response["Content-Type"] for response in responses] == [
        *["application/octet-stream"] * 2,
        "image/png",
    ]
    for name, response in zip(files, responses, strict=True):
        assert response["Content-Disposition"] == f'attachment; filename="{name}"'
        assert response["Content-Security-Policy"].startswith("sandbox")


def test_only_a_file_that_a_page_has_shown_can_be_downloaded(line, viewer):
    line.submit([step("draft")], env={"PRIVATE": "value"})
    line.run()
    (url,) = downloads(viewer.get(address(line.item())))
    assert viewer.get(url.partition("?")[0], {"name": 'a\r\nb"/\n'}).status_code == 200
    assert viewer.get(re.sub("[0-9a-f]{64}", line.job.plan, url)).status_code == 404


def test_in_a_large_job_the_commands_are_described_when_asked(line, ada, monkeypatch):
    monkeypatch.setattr(timeline, "LARGE_JOB", 1)
    line.submit([step("draft"), step("index", needs=["draft"])])
    url = url_of(line.order("draft"))

    assert ("See what each would do" in ada.read(url), "Skip it" in ada.read(url)) == (True, False)
    assert "Skip it Skips 1 order (draft). Skipped along with that: 1 order of index." in ada.read(
        url, steer=""
    )
