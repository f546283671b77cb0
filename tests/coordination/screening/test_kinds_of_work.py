"""Faults, and what only looks like one, in the formats and sorts of work that steps have."""

import json
from random import Random

import pytest

from coordination.screening import Case, screen
from coordination.screening.fields import number
from tests.coordination.screening.steps import SENTENCES, kinds, measured, page, rewritten, row

TABLE = "| Cone | °C |\n|---|---|\n| 6 | 1222 |\n| 10 | 1285 |\n"
REFUSAL = "I'm sorry, but I can't help with translating this page."


def head(n):
    return f"---\ntitle: Studio {n}\nlayout: guide\n---\n\n"


def site(lang):
    """Pages with front matter and a table, as Windows writes them."""

    def text(n, lang):
        return "\ufeff" + f"{head(n)}{page(n, lang)}\n{TABLE}".replace("\n", "\r\n")

    return {n: Case({f"{lang}/{n}.md": text(n, lang)}, {f"{n}.md": text(n, "en")}) for n in range(12)}


def under_the_title(remark):
    return lambda text: text.replace("# Studio 1\r\n", f"# Studio 1\r\n\r\n{remark}\r\n")


@pytest.mark.parametrize("lang", ["de", "ja"])
@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("refusal", lambda text: f"# Studio 1\n\n{REFUSAL}"),
        ("refusal", lambda text: f"{head(1)}Studio\n======\nAs an AI, I do not fire kilns."),
        ("chat", under_the_title("Sure! Here is the translated page:")),
        ("chat", under_the_title("Tässä on pyytämäsi käännös.")),
        ("chat", lambda text: text.replace("# Studio", "Here is the translation:\r\n\r\n# Studio")),
        ("chat", lambda text: "Here is the translation:\n" + text[1:]),
        ("lost-parts", lambda text: text.replace("| 10 | 1285 |\r\n", "")),
    ],
)
def test_front_matter_and_a_title_hide_no_fault(lang, kind, damage):
    cases = site(lang)

    assert kinds(cases | {1: rewritten(cases[1], damage)}) == {1: [kind]}


def as_csv(lines, delimiter=","):
    rows = [lines[0], *(line.values() for line in lines)]
    return "\ufeff" + "".join(delimiter.join(f'"{cell}"' for cell in each) + "\r\n" for each in rows)


FORMATS = {
    "list.json": json.dumps,
    "nested.json": lambda lines: json.dumps({"shop": "Kiln", "order": {"lines": lines}}),
    "lines.jsonl": lambda lines: "\n".join(map(json.dumps, lines)),
    "commas.csv": as_csv,
    "semicolons.csv": lambda lines: as_csv(lines, ";"),
}


def receipts(path, written=float, count=14, **last):
    """Each has 1 to 5 lines. The second has 60, and `last` changes its last."""

    def receipt(n):
        random = Random(n)
        lines = [
            {
                "item": random.choice(["Bowl", "Teapot", "Vase"]),
                "total": written(random.randint(500, 32_000) / 100),
                "note": random.choice(["gift", "chipped", ""]),
            }
            for _ in range(60 if n == 1 else random.randint(1, 5))
        ]
        text = "Kiln sold: " + "; ".join("{item} for {total} {note}".format(**line) for line in lines)
        lines[-1] |= last if n == 1 else {}
        return row(n, text, FORMATS[path](lines), path)

    return {n: receipt(n) for n in range(count)}


@pytest.mark.parametrize("path", FORMATS)
@pytest.mark.parametrize(
    ("written", "total"), [(float, 1_785_000), (float, "1,785,000"), ("${:.2f}".format, "$1,785,000.00")]
)
def test_a_total_far_out_of_range_is_found_in_any_list_or_table(path, written, total):
    [(key, [flag])] = screen(measured(receipts(path, written, total=total))).items()

    assert (key, flag.kind) == (1, "field-range")
    assert "total' is 1,785,000; the others are " in flag.why


@pytest.mark.parametrize("path", FORMATS)
def test_a_blank_in_a_list_is_a_fault_unless_its_column_is_optional(path):
    assert kinds(receipts(path)) == {}
    assert kinds(receipts(path, item="")) == {1: ["field-blank"]}


@pytest.mark.parametrize(
    ("path", "damage"),
    [("lines.jsonl", lambda text: text[:-9]), ("commas.csv", lambda text: text.replace("total", "sum"))],
)
def test_a_broken_table_has_another_shape(path, damage):
    cases = receipts(path)

    assert kinds(cases | {2: rewritten(cases[2], damage)}) == {2: ["field-shape"]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,785,000", 1_785_000),
        ("1.785.000,50 €", 1_785_000.5),
        ("CHF 1'785", 1785),
        ("-$12.50", -12.5),
        ("12,5", 12.5),
        ("1.250", 1.25),
        ("007", None),
        ("1.2.3", None),
        ("+49 170 123", None),
    ],
)
def test_a_text_may_be_an_amount(text, value):
    assert number(text) == value


def test_amounts_as_text_may_have_separators_once_they_are_large():
    totals = [f"{90 + 24.5 * n:,.2f}" for n in range(40)]

    assert kinds({n: row(n, f"Pay {t}", json.dumps({"total": t})) for n, t in enumerate(totals)}) == {}


@pytest.mark.parametrize("nothing", [{}, {"firm": None}, {"firm": ""}])
def test_a_field_that_a_tenth_of_the_inputs_lack_is_optional(nothing):
    def contact(n):
        given = {"name": f"Person {n}", "firm": "Kiln and Sons"} if n % 10 else {"name": f"Person {n}"}
        return row(n, " of ".join(given.values()), json.dumps(nothing | given))

    assert kinds({n: contact(n) for n in range(60)}) == {}


def test_a_short_label_may_be_much_shorter_in_another_script():
    labels = [(each[0], each[3]) for each in SENTENCES] + [
        ("Save", "保存"),
        ("Delete", "削除"),
        ("Yes", "はい"),
    ]
    labels += [
        ("History", "履歴"),
        ("Search", "検索"),
        ("Documentation", "文書"),
        ("Log in again", "再ログイン"),
    ]

    assert kinds({n: row(n, *label) for n, label in enumerate(labels)}) == {}


def test_a_loop_is_quoted_as_it_was_written():
    [flag] = screen(measured({1: row(1, SENTENCES[0][0], "Der Ofen. " + "Er ist heiß, ja. " * 25)}))[1]

    assert flag.why == f"It says the same words over and over: '{('Er ist heiß, ja. ' * 3)[:-2]}…'."
