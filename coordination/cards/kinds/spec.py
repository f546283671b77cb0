from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from coordination.cards.descriptions import describe_each
from coordination.cards.forecast import Forecast
from coordination.models import Batch, Item, Order, Wave
from coordination.rules.files import canonical, digest


@dataclass
class ItemSpec:
    """An item that should be on a card. It stays the same item for as long as its evidence is the same."""

    kind: Item.Kind
    wave: Wave
    topic: str
    orders: Sequence[Order]
    title: str
    answers: Sequence[str]  # the recommended one first
    detail: str = ""
    batch: Batch | None = None
    facts: Mapping[str, object] = field(default_factory=dict)
    rests_on: object = None  # the evidence, where that is not the orders' latest attempts

    @cached_property
    def evidence(self) -> str:
        attempts = [(order.key, order.round, order.latest_id) for order in self.orders]
        rests_on = [self.wave.pk, attempts] if self.rests_on is None else self.rests_on
        return digest(canonical([self.kind, self.topic, self.answers[0], rests_on]))

    def item(self, forecast: Forecast) -> Item:
        item = Item(
            job=forecast.job,
            wave=self.wave,
            batch=self.batch,
            kind=self.kind,
            topic=self.topic,
            evidence=self.evidence,
            title=self.title,
            detail=self.detail,
            recommendation=self.answers[0],
            answers=list(self.answers),
            orders=[order.key for order in self.orders],
            count=len(self.orders),
            example_id=self.orders[0].latest_id if self.orders else None,
            facts=dict(self.facts),
        )
        effects = describe_each(item, self.orders, forecast, ticked=False)
        item.advice = effects[item.recommendation].text
        item.facts["effects"] = {name: [e.text, str(e.extent), e.refused] for name, e in effects.items()}
        if any(effect.past_budget for effect in effects.values()):
            item.facts["past_budget"] = float(forecast.job.budget or 0)
        return item
