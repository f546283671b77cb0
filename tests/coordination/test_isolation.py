import os
import re
import signal

import psutil
import pytest

from coordination.isolation import GaveUp, isolated

pytestmark = pytest.mark.slow


def test_an_error_comes_back_and_what_is_printed_does_no_harm():
    assert isolated(5, os.write, 1, b"noise") == 5
    with pytest.raises(ValueError, match="invalid literal"):
        isolated(5, int, "x")


@pytest.mark.parametrize("call", [(os._exit, 1), (re.match, "(a+)+b", "a" * 99)], ids=["crash", "endless"])
def test_work_goes_on_after_a_parser_was_given_up(call):
    with pytest.raises(GaveUp):
        isolated(0.05, *call)
    assert isolated(5, int, "7") == 7


def test_work_goes_on_after_an_idle_process_was_killed():
    process = psutil.Process(isolated(5, os.getpid))
    process.send_signal(signal.SIGKILL)
    process.wait(30)
    assert isolated(5, os.getpid) != process.pid
