"""Each provider's own API, the settings that it is sent, and the layout of a prompt."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from coordination.plans.expanding.planned_orders import role
from coordination.plans.spec import AgentSpec
from tests.model_server import Call, Fail, in_turn
from tests.support.plans import write_plan
from workers import agents
from workers.agents.model.providers import PROVIDERS
from workers.agents.refusals import STOP, WAIT

WRITE = Call("write_file", {"path": "out.txt", "text": "A"})
MORE = {"AWS_REGION": "eu-west-1", "OPENAI_API_VERSION": "2025-01-01-preview"}
MODELS = {"google": "gemini-3.8-flash", "bedrock": "amazon.nova-lite-v1:0", "openrouter": "acme/tiny"}
INSTALLED = [name for name, each in PROVIDERS.items() if not each.sdk or name in MODELS]


@pytest.fixture
def at(assign, model, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def make(name, script, **spec):
        server, environ = model(script), {PROVIDERS[name].key: "dummy-key", **MORE}
        if name == "bedrock":  # it sends a bearer token only over HTTPS
            environ = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy", **MORE}
        spec = {"model": f"{name}:{MODELS.get(name, 'tiny')}", "base_url": server.url, **spec}
        return assign(environ=environ, **spec), server.requests

    return make


@pytest.mark.parametrize("name", INSTALLED)
def test_a_provider_gets_its_key_and_the_settings_and_works_through_tools(at, name):
    assignment, requests = at(name, in_turn(WRITE), settings={"max_tokens": 1234})
    assert agents.run(assignment) is None
    assert (assignment.bench / "out.txt").read_text() == "A"
    assert ["dummy-key" in request.key for request in requests] == [True, True]
    assert 'okens": 1234' in json.dumps(requests[0].body)
    assert (assignment.usage.input_tokens, assignment.usage.output_tokens) == (2000, 100)


@pytest.mark.parametrize("name", ["google", "azure", "ollama"])
@pytest.mark.parametrize(("status", "outcome"), [(429, WAIT), (401, STOP)])
def test_no_sdk_sends_a_request_again_by_itself(at, name, status, outcome):
    assignment, requests = at(name, lambda request: Fail(status))
    assert (agents.run(assignment).outcome, len(requests)) == (outcome, 1)


def test_a_cloud_login_that_cannot_be_used_stops_the_agent(at):
    assignment, requests = at("bedrock", in_turn(), env={"AWS_BEARER_TOKEN_BEDROCK": "dummy-key"})
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause, requests) == (STOP, "The provider bedrock is not set up", [])


@pytest.mark.parametrize(
    ("name", "env", "problem"),
    [
        ("gogle:a", {}, "Wavecard knows no provider 'gogle'. Did you mean"),
        ("google:a", {}, "GOOGLE_API_KEY is not set."),
        ("google:a", {"GEMINI_API_KEY": "k"}, ""),
        ("azure:a", {"AZURE_OPENAI_API_KEY": "k"}, "AZURE_OPENAI_ENDPOINT is not set."),
        ("ollama:qwen3:8b", {}, ""),
        ("groq:a", {}, "The provider groq needs the extra wavecard[groq]. Install it with `pip install"),
    ],
)
def test_what_a_provider_lacks_is_named(monkeypatch, name, env, problem):
    monkeypatch.setitem(PROVIDERS, "groq", replace(PROVIDERS["groq"], sdk=("groq", "not_installed.sdk")))
    found = agents.problem(AgentSpec(model=name), env)
    assert (found[: len(problem)], bool(found)) == (problem, bool(problem))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("openai:llama3", "max_tokens"),
        ("openai:deepseek-chat", "max_tokens"),
        ("ollama:llama3", "max_tokens"),
        ("openai:gpt-5.4-mini", "max_completion_tokens"),
    ],
)
def test_the_cap_goes_under_the_key_that_the_server_reads(talk, name, key):
    assignment, requests = talk(in_turn(), model=name, max_tokens=1500)
    agents.run(assignment)
    assert {name: value for name, value in requests[0].body.items() if name.startswith("max_")} == {key: 1500}


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_no_sdk_times_out_before_the_step(talk, api):
    assignment, requests = talk(in_turn(), api, max_tokens=1500)
    agents.run(assignment)
    assert float(requests[0].headers["x-stainless-read-timeout"]) > 24 * 3600


@pytest.mark.parametrize(
    ("api", "spec", "sent"),
    [
        ("chat", {"model": "openai:tiny"}, '"reasoning_effort": "low"'),
        ("chat", {"model": "openai:tiny"}, '"temperature": 0.25'),
        ("responses", {}, '"effort": "low"'),
        ("anthropic", {}, '"effort": "low"'),
    ],
)
def test_reasoning_effort_and_extra_keys_are_passed_on(talk, api, spec, sent):
    settings = {"reasoning_effort": "low", "extra_body": {"own": [1]}} | (
        {"temperature": 0.25} if spec else {}
    )
    assignment, requests = talk(in_turn(), api, tools=[], settings=settings, **spec)
    assert agents.run(assignment) is None
    assert sent in json.dumps(requests[0].body)
    assert requests[0].body["own"] == [1]


def test_settings_are_checked_and_only_those_that_shape_the_work_change_an_order():
    def digested(**settings):
        return role(AgentSpec(model="openai:a", settings=settings))

    assert digested() == digested(max_tokens=9) == [None, None, "openai:a", "", None]
    assert digested(temperature=0) != digested()
    with pytest.raises(ValidationError, match="Did you mean"):
        digested(temprature=0)
    with pytest.raises(ValidationError, match="only for a model API"):
        AgentSpec(preset="claude", settings={"seed": 1})


@pytest.mark.parametrize("api", ["chat", "anthropic"])
@pytest.mark.parametrize(
    ("value", "enforced"),
    [
        ({"type": "array", "items": {"enum": ["a", "b"]}, "maxItems": 2}, True),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, False),
        ({"type": "object"}, False),
        ({"type": "array", "items": {"type": "object", "patternProperties": {"^a": {}}}}, False),
        ({"description": "Anything"}, False),
        (True, False),
    ],
)
def test_a_schema_that_would_lose_its_meaning_is_only_shown(talk, api, value, enforced):
    schema = {"type": "object", "properties": {"a": value}, "required": ["a"]}
    assignment, requests = talk(lambda request: "{}", api, tools=[], schema=schema)
    assert agents.run(assignment) is None
    [request] = requests
    assert ('"json_schema"' in json.dumps(request.body)) == enforced
    assert json.dumps(schema) in request.prompt


def test_what_orders_share_comes_first_and_is_marked_for_the_cache(cli, model):
    server = model(lambda request: "Good." if "Why earlier attempts failed" in request.prompt else "Bad.")
    step = {
        "id": "a",
        "each": {"page": {"files": "in/*.md"}},
        "task": "Follow the glossary.\nTranslate {{ page }}.",
        "reads": ["{{ page }}", "terms.md"],
        "writes": ["out/{{ page }}"],
        "checks": [{"contains": "Good"}],
    }
    files = {"in/1.md": "First page", "in/2.md": "Second page", "terms.md": "A term. " * 300}
    agent = {"model": "anthropic:tiny", "base_url": server.url, "tools": [], "instructions": "Be brief."}
    write_plan(cli.project, [step], files, agents={"writer": agent}, approve="auto")
    cli.run(code=0)

    assert len(server.requests) == 4
    starts, rests = zip(*(request.body["messages"][0]["content"] for request in server.requests), strict=True)
    assert all(start == starts[0] for start in starts)
    assert starts[0]["cache_control"]["type"] == "ephemeral"
    assert starts[0]["text"].startswith("# Your role\n\nBe brief.\n\n## File: terms.md")
    assert starts[0]["text"].endswith("# Task\n\nFollow the glossary.\n")
    assert {rest["text"].split("\n")[0] for rest in rests} == {"Translate in/1.md.", "Translate in/2.md."}
    assert not any("cache_control" in each for each in [*rests, *(r.body for r in server.requests)])
