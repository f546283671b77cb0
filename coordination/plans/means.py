"""Works out what an agent's attempts cost on average, from what was spent. Nothing here reads a database."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal
from operator import add
from typing import NamedTuple

from coordination.plans.prices import Tokens, price
from coordination.plans.spec import AgentSpec

FREE = Decimal(0)


@dataclass(frozen=True)
class Totals:
    dollars: Decimal = Decimal(0)
    sent: int = 0  # tokens
    received: int = 0
    rounds: int = 0  # an order that was redone counts again
    tries: int = 0  # the attempts that those rounds used
    failures: int = 0
    unknown: int = 0  # tries whose cost is not known

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(add, astuple(self), astuple(other)))


class Spent(NamedTuple):
    agent: AgentSpec
    totals: Totals


class Guess(NamedTuple):
    """Stands in for the attempts of a model without tools, until there are some."""

    tokens: Tokens  # of one attempt
    failing: Decimal


class Mean(NamedTuple):
    attempt: Decimal
    round: Decimal
    failing: Decimal  # the share of attempts


def _mean_of(cost: Decimal, totals: Totals) -> Mean:
    tries = max(totals.tries, totals.rounds)
    return Mean(cost / tries, cost / totals.rounds, Decimal(totals.failures) / tries)


def measured(agent: AgentSpec, spent: Sequence[Spent]) -> Mean | None:
    """Returns the means of what ran on this model. An attempt of unknown cost counts as an average one."""
    totals = sum((each.totals for each in spent if each.agent.tariff == agent.tariff), Totals())
    if not totals.rounds or not (totals.dollars or agent.command or (totals.sent and not totals.unknown)):
        return None
    known = totals.tries - totals.unknown
    if totals.unknown and not known:
        return None
    return _mean_of(totals.dollars * (Decimal(totals.tries) / known if totals.unknown else 1), totals)


def repriced(agent: AgentSpec, spent: Sequence[Spent]) -> Mean | None:
    """Returns the means that the tokens of other models would come to, where they worked in the same way."""
    alike = [each for each in spent if each.totals.sent and _manner(each.agent) == _manner(agent)]
    totals = sum((each.totals for each in alike), Totals())
    cost = weighted((1, _at_price_of(agent, each)) for each in alike)
    return _mean_of(cost, totals) if totals.rounds and cost is not None else None


def _at_price_of(agent: AgentSpec, spent: Spent) -> Decimal | None:
    """Prices the tokens anew. Between list prices, the share that the provider's cache saved is kept."""
    totals = spent.totals
    tokens = Tokens(totals.sent, totals.received)
    new, old = priced(agent, tokens), priced(spent.agent, tokens)
    return new * totals.dollars / old if new and old and totals.dollars and not agent.prices else new


def _manner(agent: AgentSpec) -> object:
    return agent.preset, agent.only_replies, agent.settings and agent.settings.reasoning_effort


def priced(agent: AgentSpec, tokens: Tokens) -> Decimal | None:
    amount = price(agent, tokens, summed=True)
    return None if amount is None else Decimal(str(amount))


def weighted(parts: Iterable[tuple[Decimal | int, Decimal | None]]) -> Decimal | None:
    """Adds up weights times amounts. An unknown amount makes the sum unknown, unless it has no weight."""
    total = FREE
    for weight, amount in parts:
        if weight and amount is None:
            return None
        total += weight * (amount or FREE)
    return total
