"""The routes that test a job's checks."""

from typing import Any

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from coordination.actions.check_tests import effect_of, find_steps
from coordination.actions.steering import find_job
from coordination.results import reports
from coordination.results.check_tests import report
from dashboard.api import shapes
from dashboard.api.auth import Token
from workers import check_tests

router = Router(tags=["Jobs and cards"])


class CheckTests(shapes.Reply):
    job: str
    check_tests: list[shapes.CheckTest]


class TestChecks(shapes.Action):
    step: str


class Tested(shapes.CheckTest):
    effect: shapes.Effect = Field(description="Of trying the commands and the reviewer.")


@router.get("/jobs/{name}/check-tests", response=CheckTests)
def list_check_tests(request: HttpRequest, name: str, step: str | None = None) -> dict[str, Any]:
    """What each step's checks make of damaged copies of its outputs. It runs only the built-in checks."""
    job = find_job(name)
    results = map(check_tests.try_built_in, find_steps(job, step))
    return {"job": job.name, "check_tests": list(map(report, results))}


@router.post("/jobs/{name}/test-checks", response=Tested, auth=Token("reviewer"))
def test_checks(request: HttpRequest, name: str, asked: TestChecks) -> dict[str, Any]:
    """Tries a step's commands, and has its reviewer read what gets through. For reviewers and operators."""
    (step,) = find_steps(find_job(name), asked.step)
    if asked.dry_run:
        result = check_tests.try_built_in(step)
        return report(result) | {"effect": reports.effect(effect_of(result))}
    result, effect = check_tests.try_the_rest(step, request.user.get_username(), asked.extent)
    return report(result) | {"effect": {"text": effect.report}}
