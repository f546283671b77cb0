import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from coordination.rules.outcomes import Outcome, Usage
from tests.model_server import Call, Fail, Say, in_turn
from tests.workers.agents.conftest import KEYS, listed
from workers import agents
from workers.agents.model import loop
from workers.processes.runner import Stop

WRITE = Call("write_file", {"path": "out.txt", "text": "grüß\r\n"})
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


@each_api
def test_a_model_works_through_its_tools(talk, api):
    assignment, requests = talk(in_turn(Call("check"), WRITE, Call("check")), api)
    assert agents.run(assignment) is None
    assert (assignment.bench / "out.txt").read_bytes() == "grüß\r\n".encode()
    assert {(request.api, request.key) for request in requests} == {(api, "dummy-key")}
    assert "out.txt is missing." in requests[-1].results[0]
    assert requests[-1].results[1:] == ["Wrote out.txt.", "The checks pass."]
    assert assignment.usage == Usage(pytest.approx(4 * listed(requests[0].model, 1000, 50)), 4000, 200)
    assert assignment.log.text().endswith("> check\n    The checks pass.\nDone.\n")


def test_a_tool_that_is_not_on_the_list_is_neither_offered_nor_run(talk):
    script = in_turn(Call("run", {"command": "touch out.txt"}), WRITE, Call("progress", {"text": "a"}))
    assignment, requests = talk(script, tools=["read_file", "check"])
    assert agents.run(assignment) is None
    assert requests[0].tools == ["read_file", "check"]
    assert ["may not use" in result for result in requests[-1].results] == [True] * 3
    assert ["Its tools: read_file, check." in result for result in requests[-1].results] == [True] * 3
    assert list(assignment.bench.iterdir()) == []


def test_a_model_is_told_when_its_arguments_are_no_json_object(talk):
    assignment, requests = talk(in_turn(Call("write_file", "out.txt")))
    agents.run(assignment)
    assert "not a valid JSON object" in requests[-1].results[0]


def test_a_command_of_the_model_does_not_get_its_key(talk):
    assignment, requests = talk(in_turn(Call("run", {"command": 'echo "[$OPENAI_API_KEY]"; exit 3'})))
    assert agents.run(assignment) is None
    assert requests[-1].results == ["[]\n\n[Exit code 3]"]


@each_api
@pytest.mark.parametrize(
    ("failure", "outcome", "advice"),
    [
        (Fail(429, headers={"Retry-After": "90"}), Outcome.OUTAGE, "429"),
        (Fail(503), Outcome.OUTAGE, "503"),
        (Fail(401, "Bad key dummy-key"), Outcome.BROKEN, "_API_KEY to a valid key"),
        (Fail(403), Outcome.BROKEN, "_API_KEY to a valid key"),
        (Fail(404), Outcome.BROKEN, "Correct the agent's model"),
        (Fail(400, "Too long"), Outcome.FAILED, "Too long"),
    ],
)
def test_a_refusal_is_classified_after_one_request(talk, api, failure, outcome, advice):
    assignment, requests = talk(lambda request: failure, api)
    ending = agents.run(assignment)
    assert (ending.outcome, len(requests), assignment.usage.dollars) == (outcome, 1, 0)
    assert ending.retry_after == (90 if failure.status == 429 else None)
    assert advice in ending.reason
    assert "dummy-key" not in ending.reason


def test_a_server_that_is_down_is_an_outage(assign):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        ending = agents.run(assign(model="openai:tiny", base_url=url))
    assert ending.outcome == Outcome.OUTAGE
    assert url in ending.reason


def test_the_workers_own_key_is_never_used(talk, assign, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-workers")
    assignment, requests = talk(in_turn(), environ={})
    assert agents.run(assignment) is None
    assert requests[0].key == "none"
    assert agents.problem(assign(model="openai:gpt-5.4-mini").spec, {}).startswith(
        "OPENAI_API_KEY is not set"
    )


def test_a_missing_key_is_a_broken_setup(assign):
    ending = agents.run(assign(model="anthropic:claude-sonnet-5-5"))
    assert (ending.outcome, ending.cause) == (Outcome.BROKEN, "ANTHROPIC_API_KEY is not set")


def test_a_model_that_takes_no_tools_at_this_endpoint_is_a_broken_setup(talk):
    assignment, requests = talk(in_turn(), model="openai:gpt-6.1-sol")
    assert (agents.run(assignment).outcome, requests) == (Outcome.BROKEN, [])


def test_the_models_that_init_offers_have_a_known_price():
    assert [agents.priced(spec) for _, spec in agents.found({"PATH": "/nonexistent", **KEYS})] == [True, True]


@pytest.mark.parametrize(
    ("spec", "cause", "calls"),
    [
        ({"max_cost": 0.25, "prices": {"input": 100, "output": 0}}, "Passed max_cost", 3),
        ({"max_tokens": 2000}, "Passed max_tokens", 2),
        ({}, "Passed its turns", 5),
    ],
)
def test_a_model_that_never_finishes_is_ended_at_its_limit(talk, monkeypatch, spec, cause, calls):
    monkeypatch.setattr(loop, "TURNS", 5)
    assignment, requests = talk(lambda request: Call("check"), **spec)
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause, len(requests)) == (Outcome.FAILED, cause, calls)


def test_a_model_without_a_price_has_an_unknown_cost(talk):
    assignment, _ = talk(in_turn(), model="openai:tiny")
    agents.run(assignment)
    assert assignment.usage == Usage(None, 1000, 50)


@pytest.mark.parametrize("why", ["cancelled", "timeout"])
def test_a_stop_ends_a_request_in_flight(talk, why):
    released = threading.Event()

    def hang(request):
        if why == "cancelled":
            stop.set(why)
        released.wait()
        return "Too late."

    assignment, _ = talk(hang, tools=[])
    stop = Stop(0.5) if why == "timeout" else Stop()
    agents.run(replace(assignment, stop=stop))
    released.set()
    assert stop.why == why
    assert list(assignment.bench.iterdir()) == []


def test_eight_attempts_talk_at_once(assign, model):
    everyone = threading.Barrier(8)
    server = model(lambda request: [everyone.wait(60), request.prompt][1])
    batch = [assign(model="openai:tiny", base_url=server.url, tools=[], brief=str(n)) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(agents.run, batch)) == [None] * 8
    assert [(each.bench / "out.txt").read_text() for each in batch] == list("01234567")


@each_api
def test_a_reply_becomes_the_file_and_is_asked_for_in_the_schemas_shape(talk, api):
    options = {"tools": [], "reads": ["in.md"], "writes": ["de/a.json"], "schema": SCHEMA}
    assignment, requests = talk(lambda request: '```json\n{"n": 1}\n```', api, **options)
    (assignment.bench / "in.md").write_text("```\nthe input\n```")
    (assignment.scratch / "draft/de").mkdir(parents=True)
    (assignment.scratch / "draft/de/a.json").write_text("the draft")
    assert agents.run(assignment) is None
    assert (assignment.bench / "de/a.json").read_text() == '{"n": 1}\n'
    [request] = requests
    assert request.tools == []
    assert "## File: in.md\n\n````\n```\nthe input\n```\n````" in request.prompt
    assert "the draft" in request.prompt
    assert request.prompt.endswith(assignment.brief)
    assert '"type": "json_schema"' in json.dumps(request.body)


def test_a_server_that_rejects_the_schema_is_asked_again_without_it(talk):
    assignment, requests = talk(
        lambda request: Fail(400) if "response_format" in request.body else "{}", tools=[], schema=SCHEMA
    )
    assert agents.run(assignment) is None
    assert json.dumps(SCHEMA) in requests[1].prompt


@each_api
@pytest.mark.parametrize("reply", [Say("Half a pa", cut_off=True), Say(" ")])
def test_a_reply_that_is_cut_off_or_empty_is_never_a_file(talk, api, reply):
    assignment, _ = talk(lambda request: reply, api, tools=[])
    assert agents.run(assignment).outcome == Outcome.FAILED
    assert list(assignment.bench.iterdir()) == []
    assert assignment.usage.output_tokens == 50


def test_nothing_is_paid_for_a_reply_that_could_not_be_used(talk):
    assignment, requests = talk(in_turn(), tools=[], writes=["a", "b"])
    assert (agents.run(assignment).outcome, requests) == (Outcome.BROKEN, [])
    assignment, requests = talk(in_turn(), tools=[], reads=["in.png"])
    (assignment.bench / "in.png").write_bytes(b"\x89PNG" + os.fsencode("\udcff"))
    assert agents.run(assignment).reason.startswith("in.png is not what its name says.")
    assert (requests, assignment.usage.dollars) == ([], 0)


@pytest.mark.parametrize(
    ("calls", "unread"),
    [
        ([Call("read_file", {"path": "./a.txt"}), Call("read_file", {"path": "b.pdf"})], ["b.pdf", "c.txt"]),
        ([Call("read_file", {"path": "b.pdf"}), Call("run", {"command": "cat *.txt"})], ["b.pdf"]),
        ([Call("read_file", {"path": "b.pdf"}), Call("run", {"command": "wc b.pdf"})], []),
        ([Call("read_file", {"path": "b.pdf"}), Call("run", {"command": "false b.pdf"})], ["b.pdf"]),
    ],
)
def test_inputs_that_the_model_never_managed_to_read_are_noted(talk, calls, unread):
    files = {"a.txt": b"a", "b.pdf": b"\xff", "c.txt": b"c"}
    assignment, _ = talk(in_turn(*calls, WRITE), reads=list(files), tools=["read_file", "write_file", "run"])
    for path, data in files.items():
        (assignment.bench / path).write_bytes(data)
    assert agents.run(assignment) is None
    assert assignment.unread == unread
