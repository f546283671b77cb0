import pytest

from coordination.screening.parts import PARTS, lost
from coordination.screening.words import wording

PAGE = """---
title: Setup
---
# Setup

See [the guide](../guide.md) or https://example.org/v2. Hello {name}, you have %d of 1,250.50 left.

```sh
# not a heading
run --port 8000
```

Later
-----
"""


def test_the_parts_of_a_page():
    assert {name: find(PAGE) for name, find in PARTS.items()} == {
        "code-blocks": ["# not a heading\nrun --port 8000"],
        "links": ["../guide.md", "https://example.org/v2"],
        "headings": ["# Setup", "## Later"],
        "placeholders": ["{name}", "%d"],
        "numbers": ["1,250.50"],
    }


@pytest.mark.parametrize("part", PARTS)
def test_line_ends_and_a_byte_order_mark_lose_nothing(part):
    assert lost(part, "\ufeff" + PAGE.replace("\n", "\r\n"), PAGE) == []
    assert lost(part, PAGE, "Nothing.") == PARTS[part](PAGE)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("1,250.50", "1 250,50"),
        ("1,250,000", "12,50,000"),
        ("2024", "२०२४"),
        ("12/03/2024", "2024年3月12日"),
        ("16 billion", "160億"),
        ("5.00", "5"),
    ],
)
def test_a_localised_number_is_kept(source, output):
    assert lost("numbers", source, output) == []


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("das [npm](https://example.org/npm)-Paket", "https://example.org/npm"),
        ("[npm](https://example.org/npm):n", "https://example.org/npm"),
        ("(see https://example.org/a.)", "https://example.org/a"),
        ("[Go](https://example.org/Go_(game))s", "https://example.org/Go_(game)"),
    ],
)
def test_an_address_ends_at_the_bracket_that_closes_around_it(text, address):
    assert PARTS["links"](text) == [address]


def test_a_changed_number_is_lost():
    assert lost("numbers", "100 of 250", "1000 von 250") == ["100"]


def test_the_numbers_of_a_web_page_are_those_that_its_reader_sees():
    page = """<!DOCTYPE html><meta charset="utf-8"><style>p { width: 600px }</style><!-- build 77 -->
    <h2>Fees</h2><p>It&#8217;s &#163;1&nbsp;250, due in 8 days. <a href="/form?v=31">Pay</a></p>"""
    assert lost("numbers", page, "## Fees\n\nPay £1,250 in 8 days.") == []
    assert lost("numbers", page, page.replace("8 days", "a while")) == ["8"]
    assert lost("numbers", '<item price="45"></item>', "<item></item>") == ["45"]


def test_placeholders_may_be_numbered_anew_but_each_counts():
    assert lost("placeholders", "%s of %s", "%2$s, %1$s") == []
    assert lost("placeholders", "%s of %s", "%s") == ["%s"]


@pytest.mark.parametrize("placeholder", ["%lld", "%1$ld", "%lu", "%u", "%zu", "%5.2f", "%@"])
def test_a_printf_placeholder_is_missed_when_it_is_gone(placeholder):
    assert lost("placeholders", f"{placeholder} stops", "Viele Halte") == [placeholder]
    assert lost("placeholders", f"{placeholder} stops", f"{placeholder} Halte") == []


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("{n, plural, one {Fahrt} other {Fahrten mit {who}}}: {sum, number}", []),
        ('{"text": "{n,plural,one{jazda} few{jazdy} other{{who}: jazd}}: {sum, number}"}', []),
        ("{Zahl, plural, one {Fahrt} other {Fahrten mit {who}}}: {Summe, Zahl}", ["{n}", "{sum}"]),
        ("{n, plural, one {Fahrt} other {Fahrten}}}}: {sum, number}", ["{who}"]),
    ],
)
def test_an_icu_message_keeps_its_arguments_and_may_reword_its_branches(output, missing):
    source = "{n, plural, one {ride} other {rides with {who}}}: {sum, number}"
    assert lost("placeholders", source, output) == missing


def test_the_wording_of_an_icu_message_is_that_of_its_branches():
    assert wording("{count, plural, one {# Fahrt} other {# Fahrten}}") == ["fahrt", "fahrten"]


def test_a_heading_may_be_reworded_but_not_dropped():
    assert lost("headings", "# One\n## Two\n## Three", "# Eins\n## Three") == ["## Two"]
