"""Three scripts that stand in for models. The first two use messages to arrive in the order of $FIRST."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

STALE = 4
FIRST = os.environ["FIRST"]


def tool(*arguments):
    return json.loads(subprocess.check_output(["wavecard", "tool", *arguments]))


def put(base, fields, ref, kind):
    """False if the write was stale."""
    options = ["--base", str(base), "--ref", ref, "--kind", kind]
    done = subprocess.run(["wavecard", "tool", "record-put", "event", json.dumps(fields), *options])
    if done.returncode != STALE:
        done.check_returncode()
    return done.returncode == 0


def wait_for_message():
    while not tool("inbox", "--wait", "60")["messages"]:
        print("Still waiting for the other agent.", flush=True)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def count():
    event = tool("record-get", "event", "--fields", "capacity")
    coming = sum(int(row["coming"]) for row in rows("replies.csv"))
    wait_for_message()
    while not put(event["version"], {"capacity": coming}, "replies.csv", "observation"):
        event = tool("record-get", "event", "--fields", "capacity")
    tool("send", "proposal", f"{coming} are coming.")
    return f"{coming} are coming."


def choose(needs):
    def fits(room):
        return int(room["seats"]) >= needs["capacity"] and (
            room["projector"] == "yes" or not needs["projector"]
        )

    rooms = sorted(rows("rooms.csv"), key=lambda room: int(room["price"]))
    place = next(place for place, room in enumerate(rooms) if fits(room))
    return {"proposed": rooms[place]["room"], "ruled_out": [room["room"] for room in rooms[:place]]}


def propose():
    event = tool("record-get", "event", "--fields", "capacity,projector")
    if FIRST == "headcount":
        tool("send", "headcount", "I have read the brief.")
        wait_for_message()
    while not put(event["version"], choice := choose(event["data"]), "rooms.csv", "decision"):
        # A careless agent would only raise the number. That is refused too.
        assert not put(event["version"] + 1, choice, "rooms.csv", "decision")
        event = tool("record-get", "event", "--fields", "capacity,projector")
    if FIRST == "proposal":
        tool("send", "headcount", f"I propose {choice['proposed']}.")
    return f"{choice['proposed']} is proposed."


def book():
    event = tool("record-get", "event", "--fields", "proposed")
    room = event["data"]["proposed"]
    if not put(event["version"], {"confirmed": room}, "proposal.txt", "decision"):
        sys.exit("The event changed meanwhile, so nothing was booked.")
    return f"{room} is booked."


print("This agent is a script.", flush=True)
result = {"count": count, "propose": propose, "book": book}[sys.argv[1]]()
Path(os.environ["WAVECARD_OUTPUT"]).write_text(f"{result}\n")
