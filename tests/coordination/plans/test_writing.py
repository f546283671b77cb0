import json

import pytest

from coordination.plans.reading import read_plan
from coordination.plans.spec import Plan
from coordination.plans.writing import as_yaml
from coordination.rules.files import canonical
from tests.support.paths import ROOT

EXAMPLES = sorted((ROOT / "examples").rglob("plan*.yaml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_plan_reads_back_from_its_yaml(path, tmp_path):
    original = read_plan(path)
    stored = Plan.model_validate(json.loads(canonical(original.plan.dump())))
    (tmp_path / "plan.yaml").write_text(as_yaml(stored))

    assert read_plan(tmp_path / "plan.yaml").digest == original.digest


def test_a_strict_sandbox_is_written_as_people_write_it():
    assert "\nsandbox: strict\n" in as_yaml(read_plan(ROOT / "examples/shop/plan.yaml").plan)
