import threading
import time

import pytest

from coordination.models import Summary
from tests.support.plans import step
from workers.screening import Load, Screener


def spin():
    while time.thread_time() < 0.02:
        pass


def test_the_load_counts_what_other_threads_have_used():
    began, load = time.monotonic(), Load()
    assert load.since_last_asked() == 0
    other = threading.Thread(target=spin)
    other.start()
    other.join()
    assert load.since_last_asked() * (time.monotonic() - began) >= 0.019


@pytest.mark.parametrize(("load", "early"), [(0.1, 2), (0.9, 0)])
def test_a_busy_worker_puts_summaries_off_until_the_wave_has_settled(line, monkeypatch, load, early):
    monkeypatch.setattr(Load, "since_last_asked", lambda self: load)
    line.submit([step("a", 3)])
    screener = Screener(None)
    screener.screen_outputs()
    for _ in range(2):
        line.finish(line.claim())
    screener.screen_outputs()
    assert Summary.objects.count() == early
    line.finish(line.claim())
    screener.screen_outputs()
    assert Summary.objects.filter(screened=True).count() == 3
