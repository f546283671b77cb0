from tests.model_server import Call, ModelServer, in_turn
from tests.support.plans import step


def test_a_run_approves_the_unflagged_and_asks_about_an_input_that_was_not_read(cli):
    write = Call(
        "write_file",
        {"path": "b.txt", "text": "A guess at what it says, which goes on for longer than a column holds."},
    )
    with ModelServer(in_turn(write)) as server:
        model = {"model": "openai:gpt-5.4-mini", "base_url": f"{server.url}/v1"}
        agents = {"script": {"command": "echo Hello there. > a.txt"}, "model": model}
        steps = [step("a", agent="script"), step("b", agent="model", needs=["a"], reads=["a.txt"])]
        cli.plan(steps, agents=agents, approve="unflagged")
        cli.run(OPENAI_API_KEY="dummy-key")

    a, b = cli.json("outputs", "job")["outputs"]
    assert a == {"id": "a", "step": "a", "status": "done", "approved": True, "fields": {}, "flags": []}
    assert (b["approved"], [flag["kind"] for flag in b["flags"]]) == (False, ["unread-input"])
    assert "Flags: 1 unread-input." in cli("card", "job").stdout
    assert "A guess at what it says, which goes on for longer…" in cli("outputs", "job", "--flagged").stdout

    assert "Marked 1 output as fine (b)." in cli("flags", "job", "fine", "--kind", "unread-input").stdout
    assert cli.json("status", "job")["state"] == "finished"
