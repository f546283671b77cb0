import asyncio
import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from coordination.errors import BadInput, Refused
from tests.workers.agents.conftest import PATH, Desk
from workers.tools import client, wire
from workers.tools.definitions import COUNT, Kind, Parameter, Tool
from workers.tools.registry import Toolbox, known_tools
from workers.tools.server import CALLS_AT_ONCE, ToolServer

WAVECARD = str(Path(sys.executable).with_name("wavecard"))


@pytest.fixture
def enter(monkeypatch):
    """Makes this process one of an attempt's."""
    return lambda env: [monkeypatch.setenv(name, value) for name, value in env.items()]


def connect(env):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(env[wire.SOCKET])
    return connection


def test_a_toolbox_has_the_allowed_tools_that_its_desk_can_answer():
    def names(allowed):
        return [tool.name for tool in Toolbox(Desk(), allowed).tools]

    assert names(None) == ["check", "progress", "cost", "read"]
    assert names(["ask", "read", "run"]) == ["read"]
    assert names([]) == []
    assert {"check", "ask", "write_file", "run"} <= set(known_tools())


@pytest.mark.parametrize("name", ["progress", "__init__", "calls"])
def test_the_worker_refuses_a_tool_that_is_not_on_the_list(tool_server, enter, name):
    desk = Desk()
    with tool_server.serve(Toolbox(desk, ["check"])) as env:
        enter(env)
        answer = wire.call(name, {"text": "hello"})
    assert answer == wire.Answer(f"This agent may not use the tool {name!r}. Its tools: check.", 1)
    assert desk.calls == []


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        *[
            ("cost", {"dollars": bad}, "finite")
            for bad in (-1, float("nan"), float("inf"), 10**400, True, "1")
        ],
        *[("progress", {"text": bad}, "UTF-8") for bad in ("a\0b", "\ud800", " ", 3)],
        ("progress", {}, "needs 'text'. Use: progress TEXT"),
        ("check", {"path": "a"}, "takes no 'path'"),
    ],
)
def test_bad_arguments_are_refused_with_what_was_wanted(name, arguments, message):
    with pytest.raises(BadInput, match=message):
        Toolbox(Desk(), None).call(name, arguments)


def test_the_command_line_prints_answers_and_exits_with_refusals(tool_server, enter, capfd):
    desk = Desk()
    with tool_server.serve(Toolbox(desk, None)) as env:
        enter(env)
        calls = [["progress", "half $(way)"], ["cost", ".25"], ["read", "a"], ["check"], ["cost", "-1"]]
        assert [client.main(call) for call in calls] == [0, 0, 0, 1, 1]
    assert capfd.readouterr() == (
        "Noted.\nAdded.\ngröße of a",
        "out.txt is missing.\ncost: 'dollars' must be a finite number that is not negative.\n",
    )
    assert (desk.calls, desk.usage.dollars) == ([("progress", "half $(way)")], 0.25)


def test_a_new_tool_is_one_row_and_one_method(tool_server, enter, monkeypatch, capfd):
    class Stale(Refused):
        exit_code = 4

    class Records:
        def record_put(self, name, base, data, ref=()):
            raise Stale(json.dumps([name, base, data, ref]))

    parameters = (
        Parameter("name", ""),
        Parameter("base", "", COUNT, flag=True),
        Parameter("data", "", Kind("an object", {"type": "object"}, lambda value: isinstance(value, dict))),
        Parameter("ref", "", flag=True, optional=True, repeated=True),
    )
    table = [Tool("record-put", "", parameters)]
    monkeypatch.setattr(client, "TOOLS", table)
    with tool_server.serve(Toolbox(Records(), None, table)) as env:
        enter(env)
        assert client.main(["record-put", "7", "--base", "3", '{"a": 1}', "--ref", "x", "--ref", "y"]) == 4
    assert json.loads(capfd.readouterr().err) == ["7", 3, {"a": 1}, ["x", "y"]]


@pytest.mark.parametrize("words", [["tool", "check"], ["mcp"]])
def test_outside_an_attempt_there_is_a_clear_message_and_no_heavy_import(words):
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([WAVECARD, *words], env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Tools are for an agent that Wavecard has started" in done.stderr
    assert "workers.tools.registry" in done.stderr
    assert not any(name in done.stderr for name in ("django", "pydantic", "typer"))


def test_a_token_opens_only_its_own_attempt_and_only_while_it_lasts(tool_server, enter):
    with tool_server.serve(Toolbox(Desk(), None)) as mine, tool_server.serve(Toolbox(Desk(), None)) as other:
        enter(other | {wire.TOKEN: mine[wire.TOKEN]})
        assert wire.call("read", {"path": "a"}) == wire.Answer("That is not this attempt's token.", 1)
        enter(mine)
        assert wire.call("read", {"path": "a"}).code == 0
    assert not Path(mine[wire.SOCKET]).exists()
    with pytest.raises(Refused, match="has ended"):
        wire.call("read", {"path": "a"})


@pytest.mark.parametrize(
    "line", [b"\n", b"\xff\n", b"[]\n", b"[" * 100_000 + b"\n", b"x" * (wire.CALL_BYTES + 1)], ids=len
)
def test_a_call_that_is_malformed_or_too_large_is_refused(tool_server, line):
    with tool_server.serve(Toolbox(Desk(), None)) as env, connect(env) as connection:
        connection.sendall(line)
        assert json.loads(connection.recv(1000))["code"] == 1


def test_an_attempt_that_calls_no_tool_starts_no_thread(tool_server):
    before = set(threading.enumerate())
    with tool_server.serve(Toolbox(Desk(), None)):
        assert set(threading.enumerate()) <= before


def test_leaving_waits_for_a_call_under_way_but_not_for_a_silent_caller(tmp_path_factory, enter):
    events, begun, hung_up = [], threading.Event(), threading.Event()

    class Slow:
        def check(self):
            begun.set()
            hung_up.wait()
            events.append("checked")
            return ""

    server = ToolServer(tmp_path_factory.mktemp("s"), after_call=lambda: events.append("closed"))
    with closing(server), ThreadPoolExecutor() as pool:
        with server.serve(Toolbox(Slow(), None)) as env:
            enter(env)
            silent = connect(env)
            pool.submit(wire.call, "check", {}).add_done_callback(lambda _: hung_up.set())
            begun.wait()
        assert sorted(events) == ["checked", "closed", "closed"]
        silent.close()


def test_calls_past_the_limit_wait_their_turn(tool_server, enter):
    desk, full = Desk(), threading.Barrier(CALLS_AT_ONCE)
    desk.check = lambda: str(full.wait(30))
    with tool_server.serve(Toolbox(desk, None)) as env, ThreadPoolExecutor(3 * CALLS_AT_ONCE) as pool:
        enter(env)
        answers = list(pool.map(lambda _: wire.call("check", {}), range(3 * CALLS_AT_ONCE)))
    assert {answer.code for answer in answers} == {0}


def test_a_fault_in_a_tool_reaches_the_workers_log_and_not_the_agent(tool_server, enter, caplog):
    desk = Desk()
    desk.check = lambda: {}["private detail"]
    with tool_server.serve(Toolbox(desk, None)) as env:
        enter(env)
        answer = wire.call("check", {})
    assert answer.code == 1
    assert "private detail" not in answer.text
    assert "private detail" in caplog.text


def test_the_official_mcp_client_drives_wavecard_mcp(tool_server):
    async def drive(env):
        async with Client(StdioServerParameters(command=WAVECARD, args=["mcp"], env=env)) as mcp:
            calls = [("progress", {"text": "über"}), ("check", {}), ("cost", {"dollars": 1})]
            return (await mcp.list_tools()).tools, [await mcp.call_tool(*call) for call in calls]

    desk = Desk()
    with tool_server.serve(Toolbox(desk, ["check", "progress"])) as env:
        tools, results = asyncio.run(drive(env | {"PATH": PATH}))
    assert {tool.name: tool.input_schema["required"] for tool in tools} == {"check": [], "progress": ["text"]}
    assert [(result.is_error, result.content[0].text) for result in results] == [
        (False, "Noted."),
        (True, "out.txt is missing."),
        (True, "This agent may not use the tool 'cost'. Its tools: check, progress."),
    ]
    assert (desk.calls, desk.usage.dollars) == ([("progress", "über")], None)
