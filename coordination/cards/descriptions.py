"""Describes what each answer would do, in the words that the card shows and the answer is bound to."""

from collections.abc import Sequence
from decimal import Decimal

from coordination.cards import scope
from coordination.cards.forecast import Forecast
from coordination.errors import Refused
from coordination.models import Agent, Item, Order, Step
from coordination.plans.spec.sandbox import REFUSED
from coordination.queries import comparisons, drafts, queues
from coordination.queries.estimates import Unit
from coordination.rules.alternatives import plain_id
from coordination.rules.effects import Effect, Extent
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.text import counted, dollars, listed

Kind = Item.Kind


def describe_each(
    item: Item, orders: Sequence[Order], forecast: Forecast, *, ticked: bool
) -> dict[str, Effect]:
    """Returns the effect of each of the item's answers, or why it would be refused."""

    def effect_of(answer: str) -> Effect:
        if ticked and not scope.takes_orders(item, answer):
            return Effect("This answer is for the whole item, so untick the orders first.", refused=True)
        try:
            return describe(item, answer, orders, forecast, ticked=ticked)
        except Refused as error:
            return Effect(str(error), refused=True)

    return {answer: effect_of(answer) for answer in item.answers}


def describe(item: Item, answer: str, orders: Sequence[Order], forecast: Forecast, *, ticked: bool) -> Effect:
    """Returns what this answer to the item would do.

    `orders` are all of the item's or, if `ticked`, those that the answer is limited to.
    """
    names = listed([order.key for order in orders]) if ticked else ""
    these, outputs = counted(len(orders), "order") + names, counted(len(orders), "output") + names
    caveat = item.facts.get("caveat", "")
    match answer, item.kind:
        case _, Kind.COMPARE:
            return _pick(item, answer, forecast)
        case "accept", Kind.PILOT if len(orders) == item.count:
            return _pass_pilot(item, orders, forecast)
        case "accept", Kind.PILOT:
            held = Effect("The rest of the step waits until the pilot's other outputs are answered.")
            return forecast.approve(f"Approves {outputs}{caveat}", orders) + held
        case "accept", Kind.WAVE_CHECK:
            return forecast.approve(f"Approves {outputs}, although the wave checks have not passed", orders)
        case "accept", _:
            return forecast.approve(f"Approves {outputs}{caveat}", orders)
        case "waive", _:
            drafts.to_waive(orders)
            waived = forecast.approve(f"Waives the checks of {these}, which approves what failed", orders)
            return waived + forecast.replaced(orders) + forecast.resumed(orders)

        case "redo", Kind.WAVE_CHECK:
            hint = Effect("" if ticked else "Pick out the orders at fault to redo only those.")
            return forecast.rerun(f"Redoes {these}, with this failure as the reason", orders) + hint
        case "redo", Kind.CONFLICT:
            return forecast.rerun(f"Redoes {these} with both versions at hand", orders)
        case "redo", _:
            notes = ", with the readers' notes in every brief" if scope.defects_of(item) else ""
            return forecast.rerun(f"Redoes {these}{notes}", orders)
        case "retry", Kind.OUTAGE if "setup" in item.facts:
            return Effect(f"Runs the set-up again, for {these}. No attempt was used.") + _first(item)
        case "retry", Kind.OUTAGE:  # it starts nothing that had not been let start already
            agent = item.facts["agent"]
            return Effect(f"Gives {agent} another try now, for {these}. No attempt was used.")
        case "retry", Kind.WAVE_CHECK:
            return Effect("Runs the wave checks again, and no agent. Put right what they lack first.")
        case "retry", _ if "fan_out" in item.facts:
            return forecast.rerun(f"Redoes the {these} it needs, with this as the reason", orders)
        case "retry", _:
            return forecast.rerun(f"Retries {these} with the reason in the brief", orders) + _first(item)
        case "reply", _:
            return _reply(these, orders, forecast, ticked=ticked)
        case "repair", _:
            return _repair(item, orders, forecast)
        case "keep-later", _:
            text = f"Keeps the later version of {outputs}. It is checked again, with no agent and no review."
            return Effect(text, Extent(orders=len(orders), starts=len(orders))) + forecast.replaced(orders)
        case "confirm", _:
            once = "once more" if item.facts.get("again") else "once"
            return forecast.run(f"Runs {these} {once}", forecast.units_of(orders)) + Effect(
                "Nothing is retried."
            )

        case "skip", _ if "fan_out" in item.facts:
            return Effect(f"Skips the step {item.facts['fan_out']}, and whatever needs it.")
        case "skip", _:
            return forecast.drop(f"Skips {these}", orders)
        case "keep-earlier", _:
            return forecast.drop(f"Keeps the job's files, and skips {these}", orders)
        case "stop", _:
            stopped = scope.stopped_by(item, orders)
            sentence = f"Cancels {counted(len(stopped), 'order')}{listed([order.key for order in stopped])}"
            return forecast.drop(sentence, stopped) + Effect("What is done is kept.")
        case "raise", _:
            return _raise(item)
    raise LookupError(answer)


def describe_retry_with(
    item: Item, agent: Agent, orders: Sequence[Order], forecast: Forecast, *, ticked: bool
) -> Effect:
    """Returns what the retry of a failure or an outage would do with another agent."""
    these = counted(len(orders), "order") + (listed([order.key for order in orders]) if ticked else "")
    if item.kind == Kind.OUTAGE:
        if agent.name == item.topic:
            raise Refused(f"{agent} is the agent that cannot run. To try it again, name no agent.")
        if not orders:
            raise Refused(f"Only readings wait for {item.topic}. To change a reviewer, edit the plan.")
        sentence = f"Gives {these} to {agent} in place of {item.topic}"
        unable = Effect(queues.nobody_runs(item.job, agent))
        return forecast.run(sentence, forecast.units_of(orders, agent.name)) + unable
    return forecast.rerun(f"Retries {these} with {agent}, which gets the reason and the draft", orders, agent)


def _pass_pilot(item: Item, orders: Sequence[Order], forecast: Forecast) -> Effect:
    step = scope.steps_of(item).get()
    rest = step.orders.planned().filter(pilot=False, status=Status.WAITING).count()
    caveat = item.facts.get("caveat", "")
    sentence = f"Accepts the pilot{caveat} and runs the other {counted(rest, 'order')} of {step}"
    return forecast.run(sentence, {Unit.of(step): rest}) + forecast.released_by_pilot(orders)


def _pick(item: Item, answer: str, forecast: Forecast) -> Effect:
    step = scope.steps_of(item).get()
    trials = comparisons.trials(step)
    written, trial = trials[0], next(each for each in trials if each.answer == answer)
    places = {plain_id(order.key): order for order in trial.orders}
    orders = step.orders.planned().light()
    rest, results = orders.exclude(key__in=places), []
    if trial.does_the_same_as(written):
        rest = rest.filter(status=Status.WAITING)  # their digests stay, and so does what has ended
    else:
        results = list(rest.filter(status__in=WITH_RESULT))
    earlier = [pk for key, pk in comparisons.set_aside(step).items() if key not in places]
    back = len(earlier) * comparisons.brings_back(trial, earlier)
    count, kept = rest.count() - back, len(trial.passed)
    sentence = f"Runs the other {counted(count, 'order')} of {step} under {trial.name}"
    counts = {Unit(trial.step.name): count}
    effect = forecast.run_alternative(sentence, counts) if count else Effect(f"Keeps {trial.name}.")
    outputs = f"Its {counted(kept, 'pilot output')} {'is' if kept == 1 else 'are'} kept"
    effect += Effect(f"{outputs}, and approved unless flagged." if kept else "", Extent(orders=kept))
    if back:
        effect += Effect(f"That brings back {counted(back, 'earlier result')}.", Extent(orders=back))
    elif earlier:
        text = f"That replaces {counted(len(earlier), 'earlier result')}."
        effect += Effect(text, Extent(undoes=len(earlier)))
    if results:
        text = f"That redoes {counted(len(results), 'order')} that ran as {step} is written."
        effect += Effect(text, Extent(undoes=len(results))) + forecast.replaced(results)
    if stuck := sum(order.status == Status.STUCK for order in trial.orders):
        effect += Effect(f"You are asked later about {counted(stuck, 'order')} that failed.")
    passed = [plain_id(order.key) for order in trial.passed]
    return effect + forecast.released_by_pilot(list(orders.filter(key__in=passed)), whole=not count)


def _first(item: Item) -> Effect:
    """Says what to change before a retry that would otherwise fail in the same way."""
    if REFUSED in item.detail:
        return Effect("If the refused host is needed, first allow it in the plan, and run the plan again.")
    alike = "Every attempt failed in the same way, so say in a note what to do differently."
    return Effect(alike, advice=alike) if item.facts.get("needs_note") else Effect()


def _reply(these: str, orders: Sequence[Order], forecast: Forecast, *, ticked: bool) -> Effect:
    """Describes a reply. One for all is for anyone who asks, so it has not grown when more orders have."""
    effect = forecast.rerun(f"Sends your note as the answer to {these}, to run again", orders)
    if ticked:
        return effect + Effect("No other order gets it.")
    text = f"{effect.text} Any order that asks the same later gets it too."
    return Effect(text, past_budget=effect.past_budget)


def _repair(item: Item, orders: Sequence[Order], forecast: Forecast) -> Effect:
    sentence = f"Gives {item.facts['agent']} one repair order, with this failure as its reason"
    mended = item.job.orders.planned().filter(step__wave=item.wave, status__in=WITH_RESULT).light()
    repair = Unit.added(Step.Kind.REPAIR, item.wave.number, item.facts["agent"])
    return forecast.run(sentence, {repair: 1}) + forecast.replaced(list(mended))


def _raise(item: Item) -> Effect:
    more, projected = Decimal(item.facts["raise"]), Decimal(item.facts.get("projected", 0))
    budget = (item.job.budget or 0) + more
    basis = f" What is left should cost about {dollars(projected)}." if projected else ""
    text = f"Raises the budget by {dollars(more)}, to {dollars(budget)}.{basis}"
    return Effect(text, Extent(budget=float(budget)))
