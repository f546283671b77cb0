import tracemalloc

import pytest

from coordination.rules.limits import LOG_END_BYTES as END
from workers.processes.log import Log

SECRET = "sk-QWERTY0123456789"


def logged(*pieces, secrets=(SECRET,)):
    log = Log(secrets)
    for piece in pieces:
        log.write(piece)
    return log


def test_a_character_split_across_writes_is_whole_and_other_bytes_are_replaced():
    assert logged(b"\xc3", b"\xa4 \xff\0", " ö \ud800").text() == "ä �� ö ?"


def test_a_flood_keeps_both_ends_in_bounded_memory():
    log, chunk = logged("first"), b"." * 65536
    tracemalloc.start()
    for _ in range(1600):
        log.write(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    log.write("last")
    gap = f"\n[{1600 * 65536 + 9 - 2 * END:,} bytes left out]\n"
    assert log.text() == "first".ljust(END, ".") + gap + "last".rjust(END, ".")
    assert log.tail(6) == "..last"
    assert peak < 6 * END


def test_a_log_at_the_limit_is_whole():
    assert logged("a" * END, "b" * END).text() == "a" * END + "b" * END


def test_a_secret_is_masked_however_it_was_written():
    assert logged("key=", *SECRET, "!").text() == "key=***!"
    assert logged("key=", SECRET[:10]).text() == "key=***"
    assert logged("key=", SECRET, "!").tail(5) == "***!"
    assert Log(['pa"ss', "abcd", "cdef"]).mask('pa"ss "pa\\"ss" abcdef') == '*** "***" ******'


@pytest.mark.parametrize("middle", [0, 5, 50, 3 * END])
@pytest.mark.parametrize("inside", [1, 5, len(SECRET) - 1])
def test_a_secret_across_the_cut_is_masked(middle, inside):
    text = logged("." * (END - inside), SECRET, "." * middle, SECRET, "." * (END - inside)).text()
    start, _, end = text.split("\n")
    assert (start.strip("."), end.strip(".")) == ("***", "***")


def test_a_placeholder_key_is_not_masked():
    assert Log(["", "x"]).mask("exit") == "exit"
