import codecs

import pytest

from coordination.rules.decoding import NotText, decode

GERMAN = "Grüße aus Köln\r\nund aus München\n"


@pytest.mark.parametrize(
    ("text", "encoding", "mark", "sure"),
    [
        ("", "utf-8", b"", True),
        ("é", "utf-8", b"", True),
        ("\x1b[32mok\x1b[0m\n", "utf-8", b"", True),
        ("GIF89a, à peu près\n", "utf-8", b"", True),
        (GERMAN, "utf-8", codecs.BOM_UTF8, True),
        (GERMAN, "utf-16-le", codecs.BOM_UTF16_LE, True),
        (GERMAN, "utf-16-be", codecs.BOM_UTF16_BE, True),
        (GERMAN, "utf-32-be", codecs.BOM_UTF32_BE, True),
        (GERMAN, "utf-16-be", b"", True),
        (GERMAN, "cp1252", b"", False),
        ("Write about Dvořák.\n", "cp1250", b"", False),
        ("a,b\nx,Привет\n", "cp1251", b"", False),
        ("a\n日本語\n", "shift_jis", b"", False),
        pytest.param("plain\n" * 50_000 + GERMAN, "cp1252", b"", False, id="late"),
    ],
)
def test_a_file_is_read_and_written_back_in_its_own_form(text, encoding, mark, sure):
    data = mark + text.encode(encoding)
    decoded = decode(data)
    assert (decoded.text, decoded.sure, decoded.encode(text)) == (text, sure, data)


def test_any_letter_can_be_added_to_plain_english():
    assert decode(b"plain\n").encode("日本") == "日本".encode()


def test_a_guess_shows_a_word_to_check_it_by():
    assert "cp1250, which gives 'Dvořák'" in decode("Write about Dvořák.\n".encode("cp1250")).doubt


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", None, "0x89"), (b"a\n\xe9\n", "utf-8", "0xE9")],
)
def test_what_is_not_text_is_refused(data, encoding, cause):
    with pytest.raises(NotText, match=cause):
        decode(data, encoding)
