"""The example jobs, through `wavecard run`, with a scripted model in the place of a real one."""

import json
import re
import shutil

from ruamel.yaml import YAML

from tests.model_server import Call, in_turn
from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"


def load(cli, example, agent, **keys):
    shutil.copytree(EXAMPLES / example, cli.project, dirs_exist_ok=True)
    plan = YAML(typ="safe").load(cli.project / "plan.yaml")
    [(name, given)] = plan["agents"].items()
    given.pop("preset", None)
    plan["steps"][-1].pop("pilot", None)  # it would wait for a person
    plan |= keys
    (cli.project / "plan.json").write_text(
        json.dumps(plan | {"name": "job", "agents": {name: given | agent}})
    )


def test_the_translation_job_retries_a_lazy_page_and_reaches_its_export(cli, model):
    def script(request):
        if not (order := re.search(r"Translate (\S+) into the language with the code (\w+)", request.prompt)):
            text = json.dumps({"terms": [{"en": "jar", "de": "Glas", "fr": "bocal"}] * 3})
            return in_turn(Call("write_file", {"path": "glossary.json", "text": text}))(request)
        page, lang = order.groups()
        text = (cli.project / page).read_text()
        if "is not translated" in request.prompt:
            text = re.sub(r"(`+)[^`]+\1|\([^)]+\)|(\w+)", lambda m: m[0].upper() if m[2] else m[0], text)
        return in_turn(Call("write_file", {"path": f"{lang}/{page}", "text": text}))(request)

    agent = {"model": "openai:tiny", "base_url": model(script).url, "prices": {"input": 1, "output": 1}}
    load(cli, "translate", agent, approve="auto")
    cli.run(code=0)
    pages = ["docs/index.md", "docs/guides/prune.md", "docs/guides/restore.md"]
    assert set(cli.exported()) == {
        "glossary.json",
        *(f"{lang}/{page}" for lang in ("de", "fr") for page in pages),
    }
    assert [attempt["outcome"] for attempt in cli.attempts("translate/docs/index.md/de")] == [
        "failed",
        "done",
    ]


def test_the_local_model_job_passes_only_values_that_are_in_the_message(cli, model):
    server = model(lambda request: '{"item": "lamp", "quantity": 4, "city": "Lisbon"}')
    load(cli, "local-model", {"base_url": server.url})
    (cli.project / "messages.csv").write_text(
        "id,message\n1,Send 4 lamps to Lisbon.\n2,Send 14 lamps to Lisbon.\n"
    )
    cli.run()
    assert cli.statuses() == {"extract/1": "done", "extract/2": "stuck"}
    assert "The quantity 4 is not in the message." in server.requests[-1].prompt
