"""From a plan to exported files, through the real command."""

import json

import pytest

from tests.support.plans import step

LEARNS = 'case "$WAVECARD_REASON" in *signed*) echo signed ;; *) echo draft ;; esac > "$WAVECARD_OUTPUT"'


def test_a_job_runs_wave_by_wave_with_the_shapes_and_exit_codes_that_scripts_rely_on(cli):
    steps = [
        step(
            "a",
            2,
            checks=[{"run": 'grep -q signed "$WAVECARD_OUTPUT" || { echo "It is not signed."; exit 1; }'}],
        ),
        step("b", needs=["a"], agent="joiner"),
    ]
    steps[0]["agent"] = "script"
    agents = {"script": {"command": LEARNS}, "joiner": {"command": 'cat a/*.txt > "$WAVECARD_OUTPUT"'}}
    cli.plan(steps, agents=agents)
    assert json.loads(cli.run("--dry-run", "--json", code=0).stdout) == {
        "job": "job",
        "orders": [
            {"id": "a/1", "wave": 1, "task": "Do a.", "writes": ["a/1.txt"]},
            {"id": "a/2", "wave": 1, "task": "Do a.", "writes": ["a/2.txt"]},
            {"id": "b", "wave": 2, "task": "Do b.", "writes": ["b.txt"]},
        ],
    }
    assert cli.json("status") == {"jobs": []}

    cli.run(code=3)
    status = cli.json("status", "job")
    assert (status["job"], status["state"], status["spent"], status["unpriced"]) == ("job", "waiting", 0, 0)
    assert status["orders"] == [
        {"id": "a/1", "wave": 1, "status": "done", "approved": False, "attempts": 2},
        {"id": "a/2", "wave": 1, "status": "done", "approved": False, "attempts": 2},
        {"id": "b", "wave": 2, "status": "waiting", "approved": False, "attempts": 0},
    ]
    first, second = cli.attempts("a/1")
    assert (first["number"], first["outcome"], second["number"], second["outcome"]) == (
        1,
        "failed",
        2,
        "done",
    )
    assert "It is not signed." in first["reason"]
    assert second["brief"].startswith(f"# Why earlier attempts failed\n\nAttempt 1:\n{first['reason']}")
    assert [check["kind"] for check in second["checks"]] == ["self-check", "re-check"]

    cli.answer("accept")  # nothing is running now: the card outlives every process
    cli.run(code=3)
    assert cli.exported() == {"a/1.txt": "signed\n", "a/2.txt": "signed\n"}
    cli.answer("accept")
    cli.run(code=0)
    assert cli.exported()["b.txt"] == "signed\nsigned\n"

    events = [json.loads(line) for line in cli("log", "job", "--json").stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert {tuple(event) for event in events} == {("seq", "at", "kind", "order", "actor", "data")}


def test_work_that_is_not_done_is_never_done(cli):
    commands = {
        "says-done": "echo done",
        "exits": 'echo ok > "$WAVECARD_OUTPUT"; exit 7',
        "strays": 'echo ok > "$WAVECARD_OUTPUT"; echo mine > honest.txt',
        "rigs-its-checker": "echo 'exit 0' > check.sh; echo x > other.sh",
        "leans-on-a-cache": 'echo ok > "$WAVECARD_OUTPUT"; mkdir __pycache__; touch __pycache__/x',
        "hangs": "sleep 600",
        "honest": 'echo honest > "$WAVECARD_OUTPUT"',
    }
    special = {
        "rigs-its-checker": {"writes": ["*.sh"], "checks": [{"run": "sh check.sh"}]},
        "leans-on-a-cache": {"checks": [{"run": "test -e __pycache__/x"}]},
        "hangs": {"timeout": "1s"},
    }
    steps = [step(name, agent=name, **special.get(name, {})) for name in commands]
    agents = {name: {"command": command} for name, command in commands.items()}
    cli.plan(steps, {"check.sh": "exit 1"}, agents=agents, attempts=1)
    cli.run()

    assert cli.statuses() == dict.fromkeys(commands, "stuck") | {"honest": "done"}
    assert cli.exported("--unapproved") == {"honest.txt": "honest\n"}
    for name, words in {
        "says-done": "is empty",
        "exits": "code 7",
        "strays": "honest.txt",
        "rigs-its-checker": "check.sh",
        "leans-on-a-cache": "not on a clean copy",
        "hangs": "Timed out after 1 s",
    }.items():
        assert words in cli.attempts(name)[0]["reason"]


def test_values_in_any_script_stay_distinct_text_and_a_huge_brief_still_launches(cli):
    values = ["日本語", "中国語", "two words", "it's", '"quoted"', "$(touch pwned)", "a*b", "-rf", "007"]
    steps = [
        {"id": "名前", "each": {"v": values}, "writes": ["out/{{ v }}.txt"]},
        step(
            "huge",
            task="x" * 1_000_000,
            checks=[{"run": 'test "$WAVECARD_ATTEMPT" = 2 || { yes | head -c 1000000; exit 1; }'}],
        ),
    ]
    cli.plan(steps, command='printf %s "${WAVECARD_VAR_V:-$(wc -c)}" > "$WAVECARD_OUTPUT"', approve="auto")
    cli.run(code=0)

    files = cli.exported()
    assert 1_000_000 < int(files.pop("huge.txt")) < 1_020_000
    assert files == {f"out/{value}.txt": value for value in values}


def test_an_agent_gets_its_brief_its_variables_its_last_draft_and_its_tools(cli):
    script = """
        set -e
        cmp - "$WAVECARD_BRIEF"
        test "$TMPDIR" = "$WAVECARD_SCRATCH"
        if [ "$WAVECARD_ATTEMPT" = 1 ]; then
            echo draft > "$WAVECARD_OUTPUT"; touch "$TMPDIR/left"; wavecard tool cost 0.25
            wavecard tool check 2> "$OUT/said" && exit 9
            exit 0
        fi
        test ! -e "$TMPDIR/left" && test ! -e "$WAVECARD_OUTPUT"
        { cat "$WAVECARD_SCRATCH/draft/$WAVECARD_OUTPUT" "$WAVECARD_VARS"
          echo " $WAVECARD_ORDER $WAVECARD_VAR_ROW_GROSSE_CM final"; } > "$WAVECARD_OUTPUT"
        wavecard tool check
    """
    row = {"row": {"rows": "t.csv", "key": "sku"}}
    checks = [{"contains": "final"}, {"run": 'test -s "$WAVECARD_OUTPUT"'}]
    cli.plan(
        [step("a", each=row, checks=checks)], {"t.csv": "sku,Größe (cm)\n007,12\n"}, script, approve="auto"
    )
    cli.run(code=0)

    draft, rest = cli.exported()["a.txt"].split("\n", 1)
    variables, end = json.JSONDecoder().raw_decode(rest)
    assert (draft, rest[end:]) == ("draft", " a/007 12 final\n")
    assert variables == {"row": {"sku": "007", "Größe (cm)": "12", "_key": "007"}}
    assert "final" in "".join(cli.lines("said"))
    assert cli.json("status", "job")["spent"] == 0.25


def test_an_agent_can_ask_and_read_but_only_with_the_tools_of_its_role(cli):
    asks = '[ "$WAVECARD_REASON" ] || wavecard tool ask "Tone?"; wavecard tool read first.txt > asks.txt'
    agents = {
        "first": {"command": 'wavecard tool cost 1 2> "$WAVECARD_OUTPUT" || true', "tools": ["check"]},
        "asks": {"command": asks},
    }
    cli.plan([step(name, agent=name) for name in agents], agents=agents, slots=1, approve="auto")
    cli.run()
    cli.answer("question", "yes", "--note", "Formal.")
    cli.run(code=0)

    assert "may not use the tool 'cost'" in cli.exported()["asks.txt"]
    assert "The answer: Formal." in cli.attempts("asks")[1]["brief"]


def test_exit_75_is_tried_again_without_using_an_attempt(cli):
    cli.plan([step("a")], command='[ "$WAVECARD_ATTEMPT" = 2 ] || exit 75; echo ok > a.txt', attempts=1)
    cli.run()

    assert [attempt["outcome"] for attempt in cli.attempts("a")] == ["interrupted", "done"]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"command": "no-such-program --go"}, "no-such-program"),
        ({"agent": {"secrets": ["UNSET_KEY"]}}, "UNSET_KEY"),
    ],
)
def test_a_broken_set_up_gives_one_item_that_names_it(cli, keys, named):
    cli.plan([step("a", 12)], **keys)
    cli.run()

    (item,) = cli.items()
    assert (item["kind"], named in item["detail"]) == ("outage", True)
    assert {order["attempts"] for order in cli.json("status", "job")["orders"]} == {0}
