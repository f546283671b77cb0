from tests.support.plans import step

WRITER = 'echo "page $WAVECARD_VAR_N" > "$WAVECARD_OUTPUT"'


def test_a_command_matches_where_it_fails_and_one_that_cannot_start_stops(cli):
    cli.plan([step("a", 3)], command=WRITER, approve="auto", slots=1)
    commands = ['! grep 2 "$WAVECARD_OUTPUT"', "no-such-program"]
    cli.run(code=0)
    for command in commands:
        cli("find", "job", "a", command, "--by", "command", "--do", "all")

    cli.run(code=0)

    found, broken = (cli.json("find", "job", "a", c, "--by", "command") for c in commands)
    assert [(hit["id"], hit["why"]) for hit in found["matches"]] == [
        ("a/2", "It ended with exit code 1. It said:\npage 2")
    ]
    assert (found["answered"], found["unknown"], found["next"]) == (3, [], None)
    assert (broken["matches"], len(broken["unknown"]), broken["next"]["action"]) == ([], 1, "all")
    assert (broken["text"], broken["under_way"]) == ("The command could not start, so the search stopped.", 0)
    cli("verify", "job")
