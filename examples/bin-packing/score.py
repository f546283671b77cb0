"""Packs 2,000 items as they arrive, and prints how many bins that took."""

import random

from heuristic import priority

CAPACITY = 100


def pack(items):
    rooms = []
    for item in items:
        if fitting := [index for index, room in enumerate(rooms) if room >= item]:
            rooms[max(fitting, key=lambda index: priority(item, rooms[index]))] -= item
        else:
            rooms.append(CAPACITY - item)
    return len(rooms)


dice = random.Random(1)
print(sum(pack([10 + int(dice.random() * 60) for _ in range(200)]) for _ in range(10)))
