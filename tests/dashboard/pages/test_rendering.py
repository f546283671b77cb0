import re
from html import unescape

import pytest

from coordination.db import store
from coordination.rules.files import Change
from dashboard.pages.rendering import diffs, files, text
from tests.dashboard.pages.scenes import PNG
from tests.support.documents import docx, pdf


def rows(before, after):
    found = re.findall(r"<td>(.*?)</td><td>(.*?)</td><td>(.*?)</td><td>(.*?)</td>", diffs.diff(before, after))
    return [" ".join(filter(None, row)) for row in found]


def test_markdown_is_rendered_and_links_only_lead_outward():
    html = text.markdown(
        "# A\n\n| b |\n|--:|\n| *c* |\n\n[in](/sign-out/) [out](https://example.org/) [x](//a)"
    )
    assert "<h1>A</h1>" in html
    assert "<td><em>c</em></td>" in html
    assert re.findall(r'href="([^"]*)"', html) == ["https://example.org/"]


def test_json_keeps_numbers_and_repeated_keys_as_written():
    html = text.fields('{"a": 1.10, "a": 12345678901234567890123, "b": ["", null, {}, [], "\\ud800<"]}')
    shown = unescape(re.sub("<[^>]+>", " ", html)).split()
    assert shown == ["a", "1.10", "a", "12345678901234567890123", "b", '""', "null", "{}", "[]", "?<"]


@pytest.mark.parametrize("source", ["{", "[" * 40 + "]" * 40, "[" * 40_000])
def test_json_that_is_broken_or_too_deep_is_left_to_its_source(source):
    assert text.fields(source) is None


def test_a_text_that_would_take_minutes_is_shown_plain_and_the_next_is_highlighted():
    brackets = "[a\n" * 50_000
    assert text.code(brackets, "a.md") == f'<pre class="code">\n{brackets}</pre>'
    assert '<span class="k">if</span>' in text.code("if a < b", "a.py")


def test_markdown_that_would_grow_to_megabytes_is_left_to_its_source():
    assert text.markdown(f"[a]: https://example.org/{'b' * 20_000}\n\n{'[a] ' * 100}") is None


def test_a_diff_numbers_its_lines_and_marks_what_changed_within_one():
    before = "".join(f"line {n}\n" for n in range(1, 9001))
    changed = rows(before, before.replace("line 8000\n", "line <8000\n"))
    assert changed[2:6] == [
        "7999 7999 line 7999",
        "8000 − line <del></del>8000",
        "8000 + line <ins>&lt;</ins>8000",
        "8001 8001 line 8001",
    ]


def test_a_change_of_line_ends_alone_can_be_seen():
    assert rows("a\n", "a\r\n")[1] == "1 + a<ins>␍</ins>"


def test_a_diff_that_is_cut_says_so():
    lines = [f"line {n}" for n in range(5000)]
    assert rows("", "\n".join(lines))[-1].startswith("More changes follow")
    assert rows("\n".join(lines), "\n".join(["new", *lines[1:-1], "new"]))[-1].startswith("The rest was not")


@pytest.mark.parametrize(
    ("path", "data", "views", "remark"),
    [
        ("a.md", b"# A", ["Rendered", "Source"], ""),
        ("a.JSON", b"\xef\xbb\xbf{}", ["Fields", "Source"], ""),
        ("a.py", b"import os", ["Source"], ""),
        ("a.txt", "blå".encode("utf-16"), ["Source"], ""),
        ("a.txt", "blå og".encode("latin-1"), ["Source"], "Not UTF-8, so its encoding was guessed"),
        ("a.txt", b"a" + "å".encode() * 40_000, ["Source"], "This is the first 48 KB"),
        ("a.txt", b"", [], "This file is empty."),
        ("a.bin", b"\0\1\2", [], "A binary file of 3"),
        ("a.txt", PNG, ["Image"], ""),
        ("a.docx", docx("Total"), ["Text"], ""),
        ("a.pdf", pdf("Total", locked=True), [], "This file is protected by a password"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_each_kind_of_file_gets_the_views_that_suit_it(db, path, data, views, remark):
    shown = files.stored(path, store.put(data))
    assert [view.name for view in shown.views] == views
    assert [each[: len(remark)] for each in shown.remarks] == ([remark] if remark else [])


def test_a_changed_file_opens_on_its_diff(db):
    shown = files.changed(Change("a.md", store.put(b"old"), store.put(b"new")))
    assert [view.name for view in shown.views] == ["Changes", "Rendered", "Source"]


def test_a_pdfs_pages_are_served_as_pictures_and_the_file_only_as_a_download(ada):
    shown = files.stored("a.pdf", store.put(pdf("<b>Total", "Terms")))
    assert [view.name for view in shown.views] == ["Pages", "Text"]
    assert "&lt;b&gt;Total" in shown.views[1].html
    pages = [ada.get(unescape(url)) for url in re.findall('src="(.*?)"', shown.views[0].html)]
    assert [page["Content-Type"] for page in pages] == ["image/jpeg"] * 2
    assert [ada.get(f"{shown.url}&page={page}").status_code for page in (0, 3, "x")] == [404] * 3
    assert ada.get(shown.url)["Content-Type"] == "application/octet-stream"


def test_a_diff_names_a_change_of_encoding(db):
    old, new = (store.put("Grüße aus Köln".encode(encoding)) for encoding in ("cp1252", "utf-8"))
    assert re.search("changed from cp125. to utf-8.*The text is the same", files.compared(old, new).html)
