"""What providers really send, and which of the three answers it gets."""

from dataclasses import replace
from itertools import count

import pytest

from coordination.rules.outcomes import Outcome
from tests.model_server import Call, Fail, Say, in_turn
from workers import agents
from workers.agents.model import chat
from workers.agents.refusals import FAIL, STOP, WAIT, judge
from workers.processes.runner import Stop

QUOTA = "You exceeded your current quota, please check your plan and billing details."
FLAGGED = {"metadata": {"reasons": ["harassment"], "flagged_input": "I am out of credits"}}
TURNS = in_turn(*(Call("progress", {"text": str(n)}) for n in range(4)))


@pytest.mark.parametrize(
    ("status", "message", "outcome"),
    [
        (429, "Rate limit reached. Upgrade to Dev Tier at https://example.com/settings/billing", WAIT),
        (429, f"{QUOTA}\nPlease retry in 34.2s.", WAIT),
        (429, QUOTA, STOP),
        (429, f"{QUOTA}\nQuota exceeded for metric: requests, limit: 0\nPlease retry in 34.2s.", STOP),
        (429, f"{QUOTA}\nQuota exceeded for metric: requests, limit: 10\nPlease retry in 34.2s.", WAIT),
        (429, "Your prepayment credits are depleted.", STOP),
        (429, "No. (billing_not_active)", STOP),
        (429, "No. (project_spend_limit_exceeded)", STOP),
        (400, "No. (billing_hard_limit_reached)", STOP),
        (None, "Slow down. (rate_limit_exceeded)", WAIT),
        (429, "Request too large for the model on tokens per min (TPM): Limit 30000", FAIL),
        (400, "Your credit balance is too low to access the API.", STOP),
        (400, "API key not valid. Please pass a valid API key.", STOP),
        (400, "max_tokens is over the rate limit", FAIL),
        (403, "This model requires moderation. Your input was flagged for harassment", FAIL),
        (403, "Key limit exceeded", STOP),
        (529, "Overloaded", WAIT),
        (None, "Your workspace is out of credits. Add credits to continue.", STOP),
        (None, "You hit your spend cap set in your workspace.", STOP),
        (None, "To use Codex with your ChatGPT plan, upgrade to Plus: https://example.com", STOP),
        (None, "Quota exceeded. Check your plan and billing details.", STOP),
        (None, "You've hit your usage limit. Upgrade to Pro, or purchase more credits.", WAIT),
        (None, "Codex ran out of room in the model's context window.", FAIL),
        (None, "Something else", None),
    ],
)
def test_one_table_decides(status, message, outcome):
    ending = judge(status, message, "Sign in.")
    assert (ending and ending.outcome) == outcome


@pytest.mark.parametrize("name", ["openai:tiny", "openrouter:acme/tiny"])
@pytest.mark.parametrize(
    ("failure", "outcome", "cause"),
    [
        (Fail(429, "No.", more={"code": "insufficient_quota"}), STOP, "no credit"),
        (Fail(429, "Request too large", more={"code": "rate_limit_exceeded"}), FAIL, "too large"),
        (Fail(403, "No.", more=FLAGGED), FAIL, "moderation"),
        (Fail(502, in_a_200=True), WAIT, "502"),
        (Fail(429, in_a_200=True), WAIT, "429"),
        (Fail(402, in_a_200=True), STOP, "no credit"),
    ],
)
def test_an_error_is_judged_by_its_body(talk, name, failure, outcome, cause):
    assignment, requests = talk(lambda request: failure, model=name)
    ending = agents.run(assignment)
    assert (ending.outcome, len(requests), assignment.usage.dollars) == (outcome, 1, 0)
    assert cause in ending.cause


@pytest.mark.parametrize("failure", [Fail(429), Fail(529), Fail(502, in_a_200=True)])
def test_a_request_in_the_middle_of_a_conversation_is_sent_again(talk, monkeypatch, failure):
    monkeypatch.setattr(chat, "FIRST_WAIT", 0.01)
    numbers = count(1)
    assignment, requests = talk(lambda request: TURNS(request) if next(numbers) % 4 else failure)
    assert agents.run(assignment) is None
    assert [len(request.results) for request in requests] == [0, 1, 2, 3, 3, 4]
    assert requests[3].body == requests[4].body
    assert assignment.usage.output_tokens == 5 * 50


def test_the_wait_is_the_providers_and_uses_up_none_of_the_timeout(talk):
    failures = [Fail(429, headers={"Retry-After": "1"})]
    assignment, _ = talk(lambda request: failures.pop() if request.results and failures else TURNS(request))
    stop = Stop(100, clock=lambda: 0)
    assert agents.run(replace(assignment, stop=stop)) is None
    assert stop.remaining() == 101
    assert "The provider answered 429. Sending again in 1.0 s." in assignment.log.text()


def test_an_attempt_that_is_stopped_before_it_sends_costs_nothing(talk):
    assignment, requests = talk(TURNS)
    assignment.stop.set("It was cancelled.")
    agents.run(assignment)
    assert (requests, assignment.usage.dollars) == ([], 0)


@pytest.mark.parametrize("turns", [0, 2])
def test_a_reply_that_cannot_be_read_is_not_counted_as_free(talk, turns):
    garbled = Say("Whole.", prompt_tokens=0.5)
    assignment, _ = talk(lambda request: garbled if len(request.results) == turns else TURNS(request))
    assert agents.run(assignment).cause == "The model's reply could not be read"
    usage = assignment.usage
    assert (usage.dollars is None, usage.partial, usage.output_tokens) == (not turns, bool(turns), turns * 50)


def test_a_long_outage_in_the_middle_is_left_to_the_worker(talk):
    failure = Fail(429, headers={"Retry-After": "3600"})
    assignment, requests = talk(lambda request: failure if request.results else TURNS(request))
    ending = agents.run(assignment)
    assert (ending.outcome, ending.retry_after, len(requests)) == (Outcome.OUTAGE, 3600, 2)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        *[("chat", Say("Half a", finish=why)) for why in ("error", "abort", "model_length")],
        ("chat", Say("Half a", finish="insufficient_system_resource")),
        ("anthropic", Say("Half a", dropped=True)),
    ],
)
def test_half_a_reply_is_unfinished(talk, api, reply):
    assignment, _ = talk(lambda request: reply, api, tools=[])
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause) == (Outcome.FAILED, "The reply was unfinished")
    assert reply.finish in ending.reason
    assert list(assignment.bench.iterdir()) == []


def test_another_servers_word_for_the_end_is_understood(talk):
    assert agents.run(talk(lambda request: Say("Whole.", finish="eos"), tools=[])[0]) is None


@pytest.mark.parametrize(
    ("text", "counted", "is_cut"),
    [
        ("Some words here. " * 6800, 4095, True),
        ("Some words here. " * 6800, 10_000, True),
        ("Some words here. " * 1100, 4096, True),
        ("这是一个句子。" * 9000, 8000, True),
        ("Some words here. " * 6800, 27_200, False),
        ("Some words here. " * 900, 4095, False),
        (f"|{' ' * 200}|{'-' * 200}|\n" * 300, 3000, False),
    ],
    ids=range(7),
)
def test_a_prompt_that_the_server_cut_fails(talk, text, counted, is_cut):
    assignment, _ = talk(lambda request: Say("A summary.", prompt_tokens=counted), tools=[], brief=text)
    ending = agents.run(assignment)
    assert (assignment.bench / "out.txt").exists() != is_cut
    if is_cut:
        assert f"context length: the server read only {counted:,} tokens" in ending.reason
