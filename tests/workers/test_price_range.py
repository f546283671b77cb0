import io

import pytest
from PIL import Image

from coordination.actions.submit import preview
from coordination.rules import tokens
from coordination.rules.tokens import Span
from tests.coordination.queries.test_estimates import AGENTS, model, work
from tests.model_server import ModelServer
from tests.support.plans import step, write_plan
from workers.price_range import price_range
from workers.validate_plan import prepare

pytestmark = pytest.mark.django_db

PAGES = {f"docs/{n}.md": "Some plain words of a page. " * 100 * n for n in (1, 2, 3)}
TRANSLATE = {
    "id": "translate",
    "each": {"page": {"files": "docs/*"}},
    "reads": "{{ page }}",
    "writes": "de/{{ page }}.txt",
}


def range_of(folder, steps, files=PAGES, **plan):
    submission = prepare(write_plan(folder, steps, files, **plan))
    return price_range(submission, preview(submission))


def test_the_dry_run_brackets_the_text_that_the_model_then_gets(cli):
    with ModelServer(lambda request: "Einige Worte.") as server:
        cli.plan([TRANSLATE], PAGES, agents={"writer": model("small", 100, base_url=server.url)})
        said, estimate = (
            cli("run", "plan.json", "--dry-run").stdout,
            cli.json("run", "plan.json", "--dry-run")["estimate"],
        )
        cli.run()

    sent = sum((Span.of(request.prompt) for request in server.requests), Span())
    (low, high), (least, most) = estimate["tokens"]["translate"].values()
    assert [low, high] == pytest.approx([sent.low, sent.high], rel=0.02)
    assert estimate["cost"] == pytest.approx([(low + least) / 1e4, (high + most) / 1e4], rel=0.01)
    assert said.endswith(f"\n{estimate['text']}\n")


def test_other_agents_need_a_pilot_and_a_model_without_a_price_still_has_tokens(tmp_path):
    agents = {"cheap": AGENTS["cheap"], "cli": {"preset": "claude"}, "local": model("mine", 0, prices=None)}
    steps = [
        step(name, agent=name, needs=["cheap"] * (name != "cheap"), reads="docs/1.md") for name in agents
    ]

    found = range_of(tmp_path, steps, agents=agents)

    assert (list(found.steps), found.low > 0) == (["cheap", "local"], True)
    assert str(found).splitlines()[2:] == [
        "This leaves out the files that earlier steps write for local.",
        "No price for cli: only a pilot shows what a command or an agent with tools will spend.",
        "No price for local: the price of the model of local is not known. Give that agent `prices`.",
    ]


def test_a_list_of_agents_and_a_review_widen_the_range(tmp_path):
    plain, listed, reviewed = (
        range_of(tmp_path, [TRANSLATE | {"agent": "cheap", **keys}], agents=AGENTS)
        for keys in ({}, {"agent": ["cheap", "strong"]}, {"review": {"agent": "critic"}})
    )

    assert (listed.low, float(listed.high)) == (plain.low, pytest.approx(16 * float(plain.high)))
    assert (reviewed.low > plain.low, reviewed.high > plain.high) == (True, True)


def test_an_image_is_counted_as_a_picture(tmp_path):
    Image.new("RGB", (40, 40), "red").save(image := io.BytesIO(), "PNG")

    found = range_of(tmp_path, [TRANSLATE], {"docs/a.png": image.getvalue()}, agents={"a": AGENTS["cheap"]})

    assert tokens.PICTURE.high < found.steps["translate"].sent.high < tokens.PICTURE.high + 400


def test_there_is_no_range_for_commands_or_once_the_price_is_known(line):
    assert range_of(line.folder, [step("a")]).report() is None
    line.submit([step("a", 2)], agents={"a": AGENTS["cheap"]})
    work(line)

    assert range_of(line.folder, [step("a", 9)], agents={"a": AGENTS["cheap"]}).report() is None


@pytest.mark.parametrize(
    ("check", "reply"),
    [
        ({"run": "true"}, Span(10, 2500)),
        ({"schema": {}}, Span(10, 1000)),
        ({"words": {"max": 2}}, Span(6, 6)),
        ({"words": {"min": 3000}}, Span(3000, 9000)),
        ({"length_ratio": {"min": 0.5, "max": 2}}, Span(400, 4000)),
    ],
)
def test_checks_narrow_the_reply(check, reply):
    assert tokens.reply(Span(800, 2000), [check]) == reply
