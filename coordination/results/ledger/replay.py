"""Works out from the events alone what each record must contain."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from coordination.results.ledger.records import Event
from coordination.rules import sampling
from coordination.rules.alternatives import picked_by

Facts = dict[str, Any]
Expected = dict[str, dict[Any, Facts]]  # by kind of record, then by its id

UNREAD = dict.fromkeys(("verdict", "note", "reader", "model_verdict", "model_note", "model_reader"), "")


def sample_key(batch: int | None, order: str, attempt: int | None) -> tuple[int | None, object]:
    return (None, attempt) if batch is None else (batch, order)


def sample_name(batch: int | None, order: str) -> str:
    return f"the verdict on {order}" if batch is None else f"the sample {order} of batch {batch}"


def _most_drawn(before: int, data: Facts) -> int:
    """Returns how large a draw may make the sample. One that names no cause doubles it at most."""
    most = {"tolerance": data.get("most"), "asked": data["drawn"], None: 2 * before}
    return int(most[data.get("cause")])


@dataclass
class Replay:
    expected: Expected = field(default_factory=lambda: defaultdict(dict))
    names: dict[tuple[str, Any], str] = field(default_factory=dict)  # for records that have gone missing
    yeses: Counter[int] = field(default_factory=Counter)  # per order, confirmations not yet used
    picks: dict[str, str] = field(default_factory=dict)  # by step
    faults: list[str] = field(default_factory=list)

    def follow(self, event: Event) -> None:
        """Applies one event. Raises if it is about something that no earlier event brought in."""
        follow = {
            "job": self._job,
            "order": self._order,
            "orders": self._order,
            "attempt": self._attempt,
            "outputs": self._attempt,
            "flags": self._attempt,
            "batch": self._sample,
            "sample": self._sample,
            "item": self._card,
            "decision": self._card,
            "alternative": self._card,
        }.get(event.kind.partition(".")[0])
        if follow:
            follow(event, event.data)
        elif event.kind in ("message.sent", "note.added", "skill.added"):
            self.expected["note"][event.data["id"]] = {"seal": event.data["seal"]}

    def _job(self, event: Event, data: Facts) -> None:
        job = self.expected["job"].setdefault(0, {"paused": False, "cancelled": False})
        match event.kind:
            case "job.submitted":
                job.update(plan=data["plan"], source=data["source"], seed=data["seed"])
                if any(self.picks.get(pick["step"]) != pick["alternative"] for pick in data.get("picks", ())):
                    self.faults.append(f"Event {event.seq} runs an alternative that nobody picked.")
            case "job.paused" | "job.resumed":
                job["paused"] = event.kind == "job.paused"
            case "job.cancelled":
                job["cancelled"] = True

    def _order(self, event: Event, data: Facts) -> None:
        orders = self.expected["order"]
        match event.kind:
            case "order.issued" | "orders.issued":
                for serial, seal in data["seals"].items():
                    order = orders.setdefault(int(serial), {"round": 1, "dropped_by": None})
                    order.update(seal=seal, superseded=False)
            case "orders.amended":
                for serial, seal in data["seals"].items():
                    orders[int(serial)]["seal"] = seal
            case "order.reopened":
                orders[data["serial"]].update(round=data["round"], dropped_by=None)
            case "order.skipped" | "order.cancelled":
                orders[data["serial"]]["dropped_by"] = data["decision"]
            case "order.superseded":
                orders[data["serial"]]["superseded"] = True
            case "orders.confirmed":
                self.yeses.update(data["serials"])

    def _attempt(self, event: Event, data: Facts) -> None:
        attempts = self.expected["attempt"]
        match event.kind:
            case "attempt.started":
                self.yeses[data["serial"]] = 0
                self.names["order", data["serial"]] = f"the order {event.order}"
                self.names["attempt", data["attempt"]] = f"attempt {data['number']} of {event.order}"
                attempts[data["attempt"]] = {
                    "order": data["serial"],
                    "round": self.expected["order"][data["serial"]]["round"],
                    "number": data["number"],
                    "by": event.actor,
                    "brief": data["brief"],
                    "outcome": "running",
                    "output": "",
                    "approval": None,
                    "marked_fine": None,
                    **({"agent": data["agent"]} if "agent" in data else {}),  # version 0.1 names none
                }
            case "attempt.ended":
                ended = {name: data[name] for name in ("outcome", "output", "log", "cost", "score")}
                ended["cost_partial"] = data.get("cost_partial", False)
                attempts[data["attempt"]].update(ended, seal=data["reason_seal"])
                for kind, seal in data["check_seals"].items():
                    key = data["attempt"], kind
                    self.expected["check"][key] = {"passed": data["checks"][kind], "seal": seal}
                    self.names["check", key] = f"the {kind} of {self.names['attempt', data['attempt']]}"
            case "attempt.reviewed":
                attempts[data["attempt"]].update(outcome=data["outcome"], seal=data["reason_seal"])
                if data.get("unapproved"):
                    attempts[data["attempt"]]["approval"] = None
            case "attempt.turned-down":
                attempts[data["attempt"]].update(outcome="failed", seal=data["reason_seal"])
            case "attempt.restored":
                restored = {"outcome": data["outcome"], "round": data["round"], "seal": data["reason_seal"]}
                attempts[data["attempt"]].update(restored)
                key = data["attempt"], "re-check"
                self.expected["check"].setdefault(key, {"passed": True, "seal": data["check_seal"]})
            case "flags.marked":
                for number in data["attempts"]:
                    attempts[number]["marked_fine"] = data["decision"]
            case "outputs.rechecked":
                if any(attempts[int(number)]["output"] != name for number, name in data["outputs"].items()):
                    self.faults.append(f"Event {event.seq} passes an output that was not handed in.")
            case "outputs.approved":
                for number, output in data["outputs"].items():
                    attempts[int(number)]["approval"] = data["decision"]
                    if attempts[int(number)]["output"] != output:
                        self.faults.append(f"Event {event.seq} approves an output that was not handed in.")

    def _sample(self, event: Event, data: Facts) -> None:
        batches, samples = self.expected["batch"], self.expected["sample"]
        match event.kind:
            case "batch.frozen":
                drawn = sampling.size(data["size"], *data["rule"])
                nth = 1 + sum(batch["wave"] == data["wave"] for batch in batches.values())
                # Version 0.1 drew every batch with the job's own seed, and its events name none.
                seed = sampling.batch_seed(self.expected["job"][0]["seed"], nth if "seed" in data else 1)
                batches[data["batch"]] = {
                    "wave": data["wave"],
                    "seed": seed,
                    "drawn": drawn,
                    "seal": data["seal"],
                }
            case "sample.drawn":
                batch = batches[data["batch"]]
                if not batch["drawn"] <= data["drawn"] <= _most_drawn(batch["drawn"], data):
                    self.faults.append(f"Event {event.seq} draws a sample of the wrong size.")
                batch["drawn"] = data["drawn"]
                for order, attempt in data.get("judged", {}).items():
                    samples[data["batch"], order] = samples.pop(sample_key(None, order, attempt))
                for order in data["orders"]:
                    key = data["batch"], order
                    samples.setdefault(key, dict(UNREAD))
                    self.names["sample", key] = sample_name(*key)
            case "sample.read":
                key = sample_key(data["batch"], data["sample"], data.get("attempt"))
                if data["batch"] is None:
                    samples.setdefault(key, UNREAD | {"order": data["sample"]})
                    self.names["sample", key] = sample_name(None, data["sample"])
                whose = "model_" if data["model"] else ""
                reading = {"verdict": data["verdict"], "note": data["note"], "reader": event.actor}
                samples[key].update({whose + name: said for name, said in reading.items()})
            case "sample.counted":
                self.expected["decision"][data["decision"]]["read"] = data["read_by_people"]

    def _card(self, event: Event, data: Facts) -> None:
        items = self.expected["item"]
        match event.kind:
            case "item.issued":
                asked = {name: data[name] for name in ("kind", "wave", "title", "seal")}
                items[data["item"]] = asked | {"state": data.get("state", "open")}
            case "item.withdrawn":
                items[data["item"]]["state"] = "withdrawn"
            case "alternative.picked":
                self.picks[data["step"]] = picked_by(self.expected["decision"][data["decision"]]["answer"])
            case "decision":
                said = {name: data[name] for name in ("item", "answer", "note")}
                self.expected["decision"][data["id"]] = said | {"actor": event.actor, "read": None}
                if data["item"]:
                    items[data["item"]]["state"] = "later" if data["answer"] == "later" else "answered"
