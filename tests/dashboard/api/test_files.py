import io
import json
import zipfile

import pytest

from tests.coordination.review.test_flags import writing
from tests.dashboard.api.test_api import get, post
from tests.dashboard.conftest import program
from tests.support.plans import step


@pytest.fixture
def job(line):
    line.submit(
        [step("a", 2, reads=["in.txt"], checks=[{"absent": "crane"}])],
        files={"in.txt": "Read me."},
        env={"KEY": "hunter2"},
    )
    line.run(files=writing({"a/1": '{"size": 1}', "a/2": '{"size": 2}'}))


def fetch(url):
    response = program("viewer").get(url)
    assert response.status_code == 200, response.text
    return response.getvalue()


def unzipped(url):
    archive = zipfile.ZipFile(io.BytesIO(fetch(url)))
    return sorted(archive.read(name) for name in archive.namelist())


def test_an_orders_input_and_output_are_read(job):
    _, files = get("jobs/job/files", order="a/1")
    assert [fetch(file["url"]) for file in files["inputs"] + files["output"]] == [b"Read me.", b'{"size": 1}']
    assert (files["attempt"], files["output"][0]["before_url"]) == (1, None)
    assert get("jobs/job/files", order="a/1", attempt=2)[0] == 404
    assert get("files/made:up/")[0] == 404


@pytest.mark.parametrize("url", ["/api/v1/jobs/job/results.zip", "/jobs/job/results.zip"])
def test_the_zip_holds_what_is_approved_and_is_never_empty_for_want_of_it(job, line, url):
    both = [b'{"size": 1}', b'{"size": 2}']
    for query in ("", "?unapproved=false"):
        assert program("viewer").get(url + query).status_code == 409
    assert unzipped(f"{url}?unapproved") == both
    line.answer("accept")
    assert unzipped(url) == both


def test_the_table_takes_the_filters_of_its_page(job):
    def sizes(query):
        lines = fetch(f"/api/v1/jobs/job/steps/a/table.jsonl?{query}").splitlines()
        return [json.loads(line).get("size") for line in lines]

    assert sizes("sort=-field.size") == [2, 1]
    assert sizes("is.field.size=2") == [2]
    assert sizes("export&unapproved=true") == [1, 2]
    status, refusal = get("jobs/job/steps/a/table.jsonl?export")
    assert (status, "Answer its card first" in refusal["detail"]) == (409, True)
    assert (get("jobs/job/steps/b/table.csv")[0], get("jobs/job/steps/a/table.pdf")[0]) == (404, 422)


def test_only_an_operator_reads_a_plans_secrets(job):
    _, plan = get("jobs/job/plan")
    assert (plan["steps"], plan["files"], "hunter2" in plan["text"]) == (["a"], ["in.txt"], False)
    assert "hunter2" in program("operator").get("/api/v1/jobs/job/plan").json()["text"]


def test_limits_are_set_one_at_a_time(job):
    assert post("jobs/job/limits", slots=7)[1]["slots"] == 7
    assert [post("jobs/job/limits", **bad)[0] for bad in ({}, {"slots": 0}, {"budget": -1})] == [422] * 3
    assert get("jobs/job")[1]["slots"] == 7


def test_what_waits_is_listed(job, line):
    (item,) = get("items")[1]["items"]
    assert (item["id"], item["job"], item["wave"], item["kind"]) == (
        line.item("accept").pk,
        "job",
        1,
        "accept",
    )


@pytest.mark.slow
def test_a_fix_is_checked_and_replaces_nothing_newer(job):
    draft = program("operator").get("/api/v1/jobs/job/fix", {"order": "a/1"}).json()
    (file,) = draft["files"]
    assert fetch(file["url"]) == b'{"size": 1}'

    def fix(text):
        return post("jobs/job/fix", order="a/1", opened=draft["opened"], files={file["path"]: text})

    assert fix("A crane.")[0] == 409
    assert fix("A heron.")[1]["status"] == "done"
    assert fix("A stork.")[0] == 409
    assert fetch(get("jobs/job/files", order="a/1")[1]["output"][0]["url"]) == b"A heron."
