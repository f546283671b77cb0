import pytest

from coordination.rules.files import Change, Output, digest, history
from coordination.rules.status import Evidence, Trace, derive

FAILED, LOST, RELEASED = Trace(1, "failed"), Trace(1, "lost"), Trace(1, "released")


@pytest.mark.parametrize(
    ("attempts", "facts", "status"),
    [
        ([], {}, "ready"),
        ([Trace(1, "running")], {}, "running"),
        ([FAILED, Trace(2, "done", proven=True)], {}, "done"),
        ([Trace(1, "done", proven=False)], {}, "ready"),
        ([FAILED, FAILED], {}, "stuck"),
        ([FAILED, Trace(2, "failed", approved=True)], {}, "waived"),
        ([LOST] * 4, {}, "ready"),
        ([LOST] * 5, {}, "stuck"),
        ([LOST] * 4 + [FAILED] + [LOST] * 4, {}, "ready"),
        ([RELEASED] * 9 + [Trace(1, "outage")] * 9, {}, "ready"),
        ([Trace(1, "asked")], {}, "stuck"),
        ([Trace(1, "in-review", proven=True)], {}, "waiting"),
        ([Trace(1, "running")], {"dropped_by": "cancel"}, "cancelled"),
        ([FAILED, FAILED], {"dropped_by": "skip"}, "skipped"),
        ([Trace(1, "done", proven=True)], {"superseded": True}, "superseded"),
        ([LOST], {"confirm": True}, "waiting"),
        ([FAILED, FAILED], {"confirm": True, "confirmed": True}, "ready"),
    ],
)
def test_status_follows_from_the_evidence(attempts, facts, status):
    assert derive(Evidence(attempts, allowed=2, **facts)) == status


def test_an_order_waits_for_its_needs_and_is_skipped_with_them():
    assert derive(Evidence([], 2), held=True) == "waiting"
    assert derive(Evidence([], 2), held=True, abandoned=True) == "skipped"


def test_the_history_of_a_long_queue_is_in_order_whichever_heads_are_named():
    outputs, bases = {}, ()
    for number in range(3000):
        output = Output((Change("file", None, str(number)),), bases)
        bases = (digest(output.encode()),)
        outputs[bases[0]] = output

    for heads in (bases, sorted(outputs)):
        changes = history(heads, lambda names: {name: outputs[name] for name in names})
        assert [change.after for change in changes] == [str(number) for number in range(3000)]
