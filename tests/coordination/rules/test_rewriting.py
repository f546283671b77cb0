import codecs

import pytest

from coordination.rules.rewriting import rewritten


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        (b"", "é\n", "é\n".encode()),
        (b"a\r\n", "a\nb", b"a\r\nb"),
        (b"a\r\n", "a\r\nb\n", b"a\r\nb\r\n"),
        (b"a\rb\r", "a\nc\n", b"a\rc\r"),
        (b"a\n", "a\r\n", b"a\r\n"),
        (b"\r\na\n\nb\r\n\r\n", "\na\n\nnew\nb\n\n", b"\r\na\n\nnew\r\nb\r\n\r\n"),
        (codecs.BOM_UTF8 + b"a\n", "\ufeffb\n", codecs.BOM_UTF8 + b"b\n"),
        ("\ufeffa\r\n".encode("utf-16-be"), "b\n", "\ufeffb\r\n".encode("utf-16-be")),
        (b"\x1b[1ma\r\n", "b\n", b"b\r\n"),
        (b"\0\1\2", "é\n", "é\n".encode()),
    ],
)
def test_a_text_takes_the_form_of_the_file_that_it_replaces(old, text, new):
    assert rewritten("a.txt", old, text) == new
