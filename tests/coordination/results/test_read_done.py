import pytest

from coordination.errors import Refused
from coordination.queries.writers import possible_writers
from coordination.results.outputs import read_done
from tests.support.plans import step

STEPS = [step("page", 5), step("notes", writes=["notes/**"]), step("odd", writes=["**/*.csv"])]
FILES = {"notes": {"notes/a/b.md": "deep"}, "odd": {"x/y.csv": "any"}}


def test_a_read_looks_only_at_the_orders_that_may_have_written_the_file(line):
    job = line.submit(STEPS)
    line.run(files=lambda order: FILES.get(order.key))

    assert possible_writers(job, "page/2.txt") == {line.order("page/2").pk, line.order("odd").pk}
    read = [read_done(job, path) for path in ("./page/2.txt", "notes/a/b.md", "x/y.csv")]
    assert read == [b"page/2\n", b"deep", b"any"]
    with pytest.raises(Refused, match="No order that is done"):
        read_done(job, "late.txt")

    line.submit([*STEPS, step("late")], agreed=True)
    line.run(files=lambda order: FILES.get(order.key))
    assert read_done(job, "late.txt") == b"late\n"
