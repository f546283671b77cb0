import asyncio
import json
import urllib.request

from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND
from tests.support.plans import step
from tests.support.services import wait_for

WAIT = 'while [ ! -e "$OUT/go" ]; do sleep 0.1; done; echo "Page $WAVECARD_VAR_N" > "$WAVECARD_OUTPUT"'


def converse(cli, *calls):
    """One conversation of the official client. It ends its server when it is over."""

    async def talk():
        server = StdioServerParameters(command=str(COMMAND), args=["mcp", "--operator"], env=cli.env)
        async with Client(server) as mcp:
            names = {tool.name for tool in (await mcp.list_tools()).tools}
            return names, [(await mcp.call_tool(*call)).content[0].text for call in calls]

    return asyncio.run(talk())


def test_a_job_outlives_the_conversation_and_waits_for_its_person(cli, attended):
    plan, job = {"path": str(cli.plan([step("a", 2)], command=WAIT, budget=1))}, {"job": "job"}
    names, (missing, checked, started) = converse(
        cli, ("job_status", job), ("check_plan", plan), ("submit_plan", plan)
    )
    assert not [name for name in names if "answer" in name or "budget" in name]
    assert "no job" in missing
    assert (json.loads(checked)["orders"], json.loads(started)["state"]) == (["a/1", "a/2"], "running")

    (cli.outside / "go").touch()
    wait_for(cli.items, "the card")
    _, (output, link) = converse(cli, ("read_output", job | {"order": "a/2"}), ("card_link", job))
    assert json.loads(output)["files"] == {"a/2.txt": "Page 2"}
    url = json.loads(link)["url"]
    assert url.endswith("/jobs/job/waves/1/")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert "/sign-in/?next=" in page.url
