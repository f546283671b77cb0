import json
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordination.screening import Case, measure, screen
from tests.coordination.screening.steps import (
    SENTENCES,
    invoice,
    kinds,
    measured,
    page,
    rewritten,
    row,
    translations,
)

REFUSAL = "I'm sorry, but I can't help with translating this page."
PAGE_FAULTS = [
    ("empty", lambda text: " \n"),
    ("refusal", lambda text: REFUSAL),
    ("unchanged", lambda text: page(1, "en")),
    ("unchanged", lambda text: text.partition("```")[0] + "```" + page(1, "en").partition("```")[2]),
    ("too-short", lambda text: text[: len(text) // 2]),
    ("too-long", lambda text: text + page(20, "de") + page(21, "de")),
    ("loop", lambda text: text[:90] + "und dann wird der Ofen " * 12),
    ("chat", lambda text: f"Sure! Here is the translation:\n\n{text}"),
    ("chat", lambda text: f"{text}\nLet me know if you need anything else."),
    ("chat", lambda text: f"Tässä on pyytämäsi käännös.\n\n{text}"),
    ("chat", lambda text: f"```markdown\n{text}```"),
    ("elision", lambda text: text.partition("## Cone")[0] + "[The rest of the page is unchanged.]"),
    ("language", lambda text: page(1, "fr")),
    ("language", lambda text: page(1, "ja")),
    ("duplicate", lambda text: page(2, "de")),
    ("lost-parts", lambda text: text.replace("```sh\nkiln --heat 901\n```\n\n", "")),
    ("lost-parts", lambda text: text.replace("kiln --heat", "ofen --hitze")),
    ("lost-parts", lambda text: text.replace("(https://example.org/1)", "")),
    ("lost-parts", lambda text: text.replace("## Cone", "Cone")),
    ("lost-parts", lambda text: text.replace("{name}", "{Name}")),
    ("lost-parts", lambda text: text.replace("1017", "1071")),
]
FIELD_FAULTS = [
    ("field-range", {"total": 1_785_000}),
    ("field-range", {"total": -120.5}),
    ("field-blank", {"total": None}),
    ("field-blank", {"customer": {"name": " "}}),
    ("field-shape", {"total": "12 euros"}),
    ("field-shape", {"customer": "Someone"}),
    ("field-shape", {"date": "02/03/2025"}),
    ("field-shape", {"remark": "I guessed"}),
    ("field-spelling", {"country": "iceland"}),
    ("field-spelling", {"country": "Icelnad"}),
    ("field-invented", {"customer": {"name": "Someone"}}),
    ("field-invented", {"total": 99.99}),
    ("refusal", {"note": "I'm sorry, but I cannot process this request."}),
]


@pytest.mark.parametrize(("kind", "damage"), PAGE_FAULTS)
def test_one_fault_in_a_page_gives_one_flag_that_names_it(kind, damage):
    cases = translations(8)
    cases["1/de"] = rewritten(cases["1/de"], damage)

    assert kinds(cases) == {"1/de": [kind]}


@pytest.mark.parametrize(("kind", "changes"), FIELD_FAULTS)
def test_one_fault_in_a_field_gives_one_flag_that_names_it(kind, changes):
    assert kinds({n: invoice(n) for n in range(40)} | {1: invoice(1, **changes)}) == {1: [kind]}


def among_scans(cases):
    return cases | {n: replace(invoice(n), inputs={}, scans=[f"{n}.jpg"]) for n in range(10, 60)}


def test_a_value_that_is_not_in_its_input_is_compared_only_with_those_from_a_text():
    cases = among_scans({n: invoice(n) for n in range(10)} | {1: invoice(1, total=99.99)})

    [found] = screen({key: measure(case) for key, case in cases.items()})[1]

    assert found.why.endswith("; all 9 others took theirs from their input.")


def test_scans_do_not_make_it_look_usual_to_take_a_value_from_the_input():
    assert kinds(among_scans({n: invoice(n, customer={"name": "Someone"}) for n in range(5)})) == {}


@pytest.mark.parametrize(("copies", "named"), [(["1/de"], "2/de"), (["1/de", "3/de"], "2/de and 1 more")])
def test_a_duplicate_names_the_order_whose_output_it_is(copies, named):
    cases = translations(20)
    cases |= {key: rewritten(cases[key], lambda text: page(2, "de")) for key in copies}

    flags = screen({key: measure(case) for key, case in cases.items()})

    assert [flags[key][0].why for key in copies] == [f"It is the same as the output of {named}."] * len(
        copies
    )


def test_a_reason_gives_the_figure():
    cases = {n: invoice(n) for n in range(40)} | {1: invoice(1, total=1_785_000)}
    totals = sorted(measure(case).fields["total"] for case in cases.values())

    [flag] = screen(measured(cases))[1]

    assert flag.why == f"Its 'total' is 1,785,000; the others are {totals[0]} to {totals[-2]}."


def test_faults_in_two_fields_give_two_flags_with_the_worst_first():
    cases = {n: invoice(n) for n in range(40)} | {1: invoice(1, total=1_785_000, country="")}

    assert kinds(cases) == {1: ["field-range", "field-blank"]}


@pytest.mark.parametrize(("kind", "damage"), [PAGE_FAULTS[n] for n in (1, 4, 7, 17)])
def test_a_fault_in_a_fifth_of_the_step_is_still_a_fault(kind, damage):
    cases = translations(20, ["de"])
    faulty = [f"{n}/de" for n in (1, 6, 11, 16)]
    for key in faulty:
        cases[key] = rewritten(cases[key], lambda text: damage(text).replace("https://", ""))

    assert kinds(cases) == {key: [kind] for key in faulty}


@pytest.mark.parametrize(("kind", "damage"), [PAGE_FAULTS[n] for n in (0, 1, 2, 4, 7, 15)])
def test_a_pilot_of_three_languages_shows_a_fault(kind, damage):
    every = translations(3)
    cases = {key: every[key] for key in ("1/de", "0/fr", "2/ja")}
    assert kinds(cases) == {}

    assert kinds(cases | {"1/de": rewritten(cases["1/de"], damage)}) == {"1/de": [kind]}


def test_a_pilot_that_only_refuses_is_flagged_whole():
    cases = {key: rewritten(case, lambda text: REFUSAL) for key, case in translations(1).items()}

    assert kinds(cases) == {key: ["refusal"] for key in cases}


def test_an_input_that_was_never_read_is_flagged_even_without_text():
    assert kinds({1: Case({}, unread=["a.pdf"]), 2: Case({}), 3: Case({})}) == {1: ["unread-input"]}


def test_a_language_that_few_orders_ask_for_is_normal():
    assert kinds(translations(30, ["de"]) | translations(2, ["ja"]) | translations(1, ["fr"])) == {}


def test_line_ends_and_a_byte_order_mark_change_no_measure():
    for case in translations(1)["0/de"], invoice(1):
        assert measure(rewritten(case, lambda text: "\ufeff" + text.replace("\n", "\r\n"))) == measure(case)


def test_a_classifiers_answers_are_normal():
    labels = ["billing"] * 12 + ["a question about the delivery of an order"] * 6 + ["bug", "other"]
    texts = [page(n, "en") for n in range(60)]

    assert kinds({n: row(n, text, labels[n % 20]) for n, text in enumerate(texts)}) == {}
    assert (
        kinds({n: row(n, text, json.dumps({"label": labels[n % 20]})) for n, text in enumerate(texts)}) == {}
    )


def test_amounts_are_compared_within_the_variable_that_explains_them():
    def priced(n, currency, total):
        return row(n, f"Order {n}", json.dumps({"total": total}), currency=currency)

    cases = {n: priced(n, "EUR", 20 + n) for n in range(50)}
    cases |= {n: priced(n, "IDR", 9_000 * n) for n in range(50, 62)}

    assert kinds(cases | {1: priced(1, "EUR", 500_000)}) == {1: ["field-range"]}


@pytest.mark.parametrize(
    "value",
    [
        lambda random: int(random.random() < 0.9),
        lambda random: random.choices([-1, 0, 1], [1, 2, 17])[0],
        lambda random: round(random.gauss(12, 7), 1),
        lambda random: round(random.lognormvariate(5, 2), 2),
        lambda random: random.random(),
        lambda random: random.choices([1, 2, 3, 12], [90, 5, 3, 2])[0],
    ],
)
def test_numbers_of_any_natural_spread_are_in_range(value):
    random = Random(1)

    assert kinds({n: row(n, "", json.dumps({"x": value(random)})) for n in range(200)}) == {}


def test_a_blank_is_normal_where_the_input_has_nothing_to_give():
    def contact(n, given, taken):
        return row(n, f"Please write to Person {n}. {given}", json.dumps({"email": taken}))

    cases = {n: contact(n, *[f"p{n}@example.org" if n % 7 else ""] * 2) for n in range(40)}

    assert kinds(cases | {1: contact(1, "p1@example.org", None)}) == {1: ["field-blank"]}


def test_a_small_edit_to_code_is_normal_and_no_edit_is_not():
    def module(n, change):
        text = "".join(f"def step_{n}_{k}(x):\n    return x + {k}  # add\n\n\n" for k in range(5 + n))
        return Case({f"m{n}.py": change(text)}, {f"m{n}.py": text}, {"module": f"m{n}.py"})

    cases = {n: module(n, lambda text: text.replace("(x)", "(x: int)", 1)) for n in range(15)}
    cases[1] = module(1, lambda text: text)
    cases[2] = module(2, lambda text: text[:120] + "\n# ... existing code ...\n")
    cases[9] = module(9, lambda text: text.partition("\n\n\n")[2])

    assert kinds(cases) == {1: ["unchanged"], 2: ["elision"], 9: ["lost-parts"]}


def test_writing_without_an_input_is_held_against_its_peers():
    def essay(n, text):
        return Case({f"{n}.md": text}, {}, {"topic": f"topic {n}"}, f"Write about topic {n}.")

    cases = {n: essay(n, page(n, "en")) for n in range(20)}

    assert kinds(cases | {1: essay(1, SENTENCES[0][0])}) == {1: ["too-short"]}


def test_the_input_is_the_orders_own_text():
    case = row(7, "The text.", "", notes="A long remark in a column that the task does not quote at all.")

    assert replace(case, inputs={"glossary.json": "{}"}).source == "The text."
    assert replace(case, inputs={"glossary.json": "{}", "mail/7.txt": "A mail."}).source == "A mail."
    assert translations(1)["0/de"].source == page(0, "en").strip()


def test_fields_are_flat_and_any_database_can_store_them():
    text = '{"a": {"b": 1}, "c": [1, "x"], "d": NaN, "e": 1e999, "f": "\\u0000\\ud800", "g": null}'

    fields = measure(Case({"a.json": text})).fields

    assert fields == {"a.b": 1, "c": '[1, "x"]', "d": "NaN", "e": "1e999", "f": "\ufffd?", "g": None}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "0", "-1", "x", 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
TEXTS = (
    st.text(max_size=30)
    | st.lists(st.sampled_from(["```", "\n\n", "# ", "1,0", "۱", "Sure!", "I cannot", "语", "{}", "\0"])).map(
        "".join
    )
    | VALUES.map(lambda value: json.dumps({"a": value}))
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from("xy")), max_size=14))
def test_any_step_can_be_screened_and_stored(rows):
    measures = measured({n: row(n, text, output, lang=lang) for n, (text, output, lang) in enumerate(rows)})

    assert "\\u0000" not in json.dumps([m.dump() for m in measures.values()], allow_nan=False).replace(
        "\\\\", ""
    )
    assert all(0 < flag.severity <= 100 for flags in screen(measures).values() for flag in flags)
