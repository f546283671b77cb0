import pytest

from coordination.actions.write_record import write_as_person
from coordination.errors import BadInput, Refused
from coordination.results.verify import verify_job
from coordination.team import records
from coordination.team.records import Stale, Write
from tests.coordination.actions.test_claims import claim_all, lose_leases, together
from tests.support.plans import step

AGENTS = {"research": {"command": "true"}, "planner": {"command": "true"}}
STEPS = [step("count", agent="research"), step("venue", agent="planner")]
BRIEF = {"brief": {"data": {"capacity": 8, "venue": None}, "writers": {"capacity": ["research"]}}}


def get(claim, fields=None):
    return records.read(claim.attempt.pk, "brief", fields)


def put(claim, base, **fields):
    return records.write_as_agent(claim.attempt.pk, Write("brief", base, fields)).version


@pytest.fixture
def both(line):
    line.submit(STEPS, agents=AGENTS, records=BRIEF)
    return claim_all(line)


def test_a_stale_write_is_refused_with_what_changed_and_so_is_a_blind_retry(line, both):
    research, planner = both
    assert get(planner) == {"version": 1, "data": {"capacity": 8, "venue": None}}
    put(research, 1, capacity=10)

    with pytest.raises(Stale, match=r'version 2, by count: \{"capacity": 10\}'):
        put(planner, 1, venue="Maple")
    with pytest.raises(Stale, match="Read it again before you write"):
        put(planner, 2, venue="Maple")
    assert get(planner, ["capacity"]) == {"version": 2, "data": {"capacity": 10}}
    assert put(planner, 2, venue="Oak") == 3
    assert line.job.events.filter(kind="record.refused").count() == 2


def test_a_field_has_its_writers_and_a_write_that_changes_nothing_makes_no_version(line, both):
    research, planner = both
    with pytest.raises(Refused, match="capacity of brief may be written only by research"):
        put(planner, 1, capacity=2, venue="Maple")

    assert (put(planner, 1, capacity=8), put(research, 1, capacity=8)) == (1, 1)
    assert write_as_person(line.job, Write("brief", 1, {"capacity": 9}), "owner").author == "owner"


@pytest.mark.parametrize(
    "value", ["x" * 300_000, float("nan"), "\0", "\ud800"], ids=["large", "nan", "nul", "half"]
)
def test_what_cannot_be_stored_is_refused(both, value):
    with pytest.raises(BadInput, match="A record"):
        put(both[1], 1, venue=value)


def test_an_attempt_that_lost_its_lease_cannot_write(both):
    lose_leases()
    with pytest.raises(Refused, match="has been stopped"):
        put(both[0], 1, capacity=10)


def test_only_an_order_whose_premise_changed_is_redone_with_the_change_as_its_reason(line):
    line.submit([*STEPS, step("menu", agent="planner")], agents=AGENTS, records=BRIEF)
    research, planner, menu = claims = claim_all(line)
    get(planner)
    put(planner, 1, venue="Maple")
    get(menu, ["venue"])
    get(research, ["capacity"])
    put(research, 2, capacity=10)
    for claim in claims:
        line.finish(claim)

    (redo,) = claim_all(line)
    assert redo.brief.reason == "A premise has changed.\ncapacity of brief was 8, and count set it to 10."
    assert line.items() == []


def test_redos_run_alone_and_after_three_the_order_goes_on_the_card(line):
    line.submit([step("a", 2, agent="planner")], agents=AGENTS, records=BRIEF)
    sizes = []
    while claims := claim_all(line):
        sizes.append(len(claims))
        for claim in claims:
            version = get(claim)["version"]
            write_as_person(line.job, Write("brief", version, {"capacity": version * 100}), "owner")
            line.finish(claim)

    assert sizes == [2] + [1] * 6
    assert "Its premises keep changing" in line.item("failure").title
    assert verify_job(line.job) == []


@pytest.mark.django_db(transaction=True)
def test_sixteen_writers_lose_no_update(line):
    line.submit([step("a", 16)], slots=16, records={"brief": {"data": {"count": 0}}})

    def add_one(claim):
        while True:
            seen = get(claim)
            try:
                put(claim, seen["version"], count=seen["data"]["count"] + 1)
            except Stale:
                continue
            return line.finish(claim)

    assert together(*[lambda claim=claim: add_one(claim) for claim in claim_all(line)]) == [True] * 16
    last = records.latest(line.job, "brief")
    assert (last.version, last.data, line.item("accept").count) == (17, {"count": 16}, 16)
