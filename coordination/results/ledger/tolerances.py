"""Works out again the bound behind each approval that a plan gave under a tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from coordination.db.events import PLAN
from coordination.models import Batch, Sample
from coordination.results.ledger import records
from coordination.results.ledger.replay import Facts, Replay, sample_key
from coordination.review.tallies import Tally
from coordination.rules import sampling


@dataclass
class Tolerances:
    """Follows the events beside a replay, which has the verdicts as they stood at each."""

    replay: Replay
    batches: dict[int, records.Batch]
    tolerance: float | None = None
    by_plan: set[int] = field(default_factory=set)  # decisions
    stated: dict[int, Facts] = field(default_factory=dict)  # by decision

    def faults_at(self, event: records.Event) -> Iterator[str]:
        data = event.data
        if event.kind == "job.submitted":
            self.tolerance = data.get("tolerance")
        elif event.kind == "decision" and event.actor == PLAN and not data.get("effect"):
            self.by_plan.add(data["id"])  # a person may have that name too, but is told the effect
        elif event.kind == "tolerance.shown":
            self.stated[data["decision"]] = data
        elif event.kind == "outputs.approved" and self.tolerance and data["decision"] in self.by_plan:
            stated, approves = self.stated[data["decision"]], f"Event {event.seq} approves a batch"
            tally, outputs = self._tally(stated), set(map(int, data["outputs"]))
            members = self.batches[stated["batch"]].members.values()
            left = {member[0] for member in members} - set(stated["gone"])
            if not (outputs <= left and len(outputs) <= tally.rest <= len(left)):
                yield f"{approves}, but its bound is about other outputs."
            elif not tally.shown:
                yield (
                    f"{approves}, but its verdicts leave up to {tally.bound:,} of {tally.rest:,} bad, "
                    f"and the tolerance allows {tally.inference.allowed:,}."
                )

    def _tally(self, stated: Facts) -> Tally:
        """Returns the batch's tally. Only which outputs had left it is taken from the approval's event."""
        batch, verdicts = self.batches[stated["batch"]], self.replay.expected["sample"]
        drawn: list[Sample] = []
        picked: list[Sample] = []
        for order in sampling.ranking(batch.seed, batch.members):
            attempt = int(batch.members[order][0])
            for samples, number in ((drawn, batch.id), (picked, None)):
                if said := verdicts.get(sample_key(number, order, attempt)):
                    sample = Sample(verdict=said["verdict"], model_verdict=said["model_verdict"])
                    sample.current = attempt not in stated["gone"]
                    sample.singled_out = attempt in stated["singled_out"]
                    samples.append(sample)
        then = Batch(size=len(batch.members), drawn=self.replay.expected["batch"][batch.id]["drawn"])
        return Tally(then, drawn, picked, stated["rest"], self.tolerance)
