import json

import pytest
from jsonschema import Draft202012Validator

from coordination.plans.spec import CheckSpec
from coordination.screening import suggest_check
from tests.coordination.screening.steps import invoice, measured, page, rewritten, translations
from tests.coordination.screening.test_flags import FIELD_FAULTS, PAGE_FAULTS, REFUSAL
from workers.checker.comparisons import compare


@pytest.mark.parametrize(("kind", "damage"), [PAGE_FAULTS[n] for n in (1, 2, 4, 5, 6, 7, 11, 15, 17, 20)])
def test_the_check_fails_the_flagged_page_and_passes_the_normal_ones(kind, damage):
    cases = translations(10, ["de"])
    cases["1/de"] = rewritten(cases["1/de"], damage)
    other_fault = {"2/de": rewritten(cases.pop("2/de"), lambda text: REFUSAL)}

    check = CheckSpec.model_validate(suggest_check(kind, measured(cases | other_fault), ["1/de"]))

    assert [key for key, case in cases.items() if list(compare(check, case))] == ["1/de"]


@pytest.mark.parametrize(("kind", "changes"), [FIELD_FAULTS[n] for n in (0, 1, 2, 4, 5, 8)])
def test_the_schema_fails_the_flagged_row_and_passes_the_normal_ones(kind, changes):
    cases = {n: invoice(n) for n in range(40)} | {1: invoice(1, **changes)}

    check = suggest_check(kind, measured(cases), [1])

    fits = Draft202012Validator(CheckSpec.model_validate(check).schema_).is_valid
    assert [n for n, case in cases.items() if not fits(json.loads(case.output))] == [1]


def test_a_script_is_asked_for_by_a_pattern():
    cases = translations(10, ["ja"])
    cases["1/ja"] = rewritten(cases["1/ja"], lambda text: page(1, "de"))

    assert suggest_check("language", measured(cases), ["1/ja"]) == {"matches": r"[\p{Hiragana}\p{Katakana}]"}


def test_no_check_is_offered_that_would_fail_a_normal_output():
    cases = translations(10)  # half a German page is longer than a whole Japanese one
    cases["1/de"] = rewritten(cases["1/de"], lambda text: text[: len(text) * 2 // 3])

    measures = measured(cases)
    check = suggest_check("too-short", measures, ["1/de"])
    assert list(check) == ["words"]  # and no length_ratio
    assert [key for key, each in measures.items() if each.tokens < check["words"]["min"]] == ["1/de"]
    assert suggest_check("duplicate", measured(cases), ["1/de"]) is None
