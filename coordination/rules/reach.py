"""Which orders start from some given ones. `dependencies.resolve` follows the same links to a status."""

from collections.abc import Iterable, Sequence

from coordination.rules.cells import Index
from coordination.rules.queue import QueuePlace


def step_of(order_id: str) -> str:
    """Returns the name of the step that an order's id starts with. A step's own name is returned as it is."""
    return order_id.partition("/")[0]


class Reach:
    """A growing set of orders. A caller walks the job by queue place, and adds those that it reaches."""

    def __init__(self) -> None:
        self._names: set[str] = set()  # the orders' ids, and their steps' names
        self._whole_steps: set[str] = set()
        self._earliest: dict[str, QueuePlace] = {}
        self._writers: Index[QueuePlace] = Index()

    def add(self, order_id: str, writes: Sequence[str], place: QueuePlace) -> None:
        self._names |= {order_id, step_of(order_id)}
        for pattern in writes:
            self._earliest[pattern] = min(place, self._earliest.get(pattern, place))
            self._writers.put(pattern, self._earliest[pattern])

    def add_steps(self, names: Iterable[str]) -> None:
        """Adds every order of these steps, as a repair does for the wave that it mends."""
        self._whole_steps.update(names)

    def reaches(self, needs: Iterable[str], writes: Sequence[str], place: QueuePlace) -> bool:
        """Returns whether an order needs one of these, or its step, or writes the same files after one."""
        if any(need in self._names or step_of(need) in self._whole_steps for need in needs):
            return True
        return any(ahead < place for pattern in writes for ahead in self._writers.overlapping(pattern))
