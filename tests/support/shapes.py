"""Jobs of several shapes, run to their end through `Line`. The tests and the benchmark measure the same."""

from coordination.actions import answers
from coordination.actions.hand_in import hand_in
from coordination.rules.files import changed
from tests.support.plans import step


def chain(size, **keys):
    return [step(f"s{n}", needs=[f"s{n - 1}"] if n else [], **keys) for n in range(size)]


SHAPES = {
    "one step": lambda size: [step("a", size)],
    "steps of one order": lambda size: [step(f"s{n}") for n in range(size)],
    "chain of steps": chain,
    "files, then their folder": lambda size: [step("o", size), step("all", size, writes=["o/"], needs=["o"])],
    "queue on one file": lambda size: [step("a", size, writes=["notes.txt"])],
}


def run(line, measured):
    """Runs the job, says yes to each item, and returns how many orders ran.

    Every claim, hand-in and answer is inside `measured()`. What the agent would do is outside.
    """
    count, tree = 0, {}
    while True:
        with measured():
            claim = line.claim()
        if claim:
            order = claim.attempt.order
            work = line.work_of(claim, dict.fromkeys(order.cell.literals or ["o/all"], order.key), tree=tree)
            tree = changed(tree, work.output.changes) if order.shared else tree
            with measured():
                hand_in(claim.attempt.pk, work)
            count += 1
        elif items := line.items():
            with measured():
                answers.answer(items[0].pk, "yes", "owner")
        else:
            assert line.state() == "finished"
            return count
