"""The workers' side of a team, through the real command."""

import json

from tests.support.plans import step
from tests.support.services import wait_for
from workers.processes import landlock

SANDBOXED = landlock.abi() > 0

FAMILY = r"""
set -e
case "$WAVECARD_ORDER:$WAVECARD_ATTEMPT" in
book:1)
    mkdir -p book; echo draft > book/draft.txt
    for name in one two spare; do wavecard tool spawn $name "Write $name." --writes book/$name.txt; done
    wavecard tool cancel spare
    wavecard tool spawn wide "Write it." --writes other.txt 2> "$OUT/wide" || true
    wavecard tool send book/one "Use capitals." --kind advice --path book/draft.txt ;;
book/one:1)
    wavecard tool inbox --wait 60 > "$OUT/early"
    wavecard tool ps > "$OUT/ps"
    echo "Waiting for a person." > "$OUT/waiting"
    wavecard tool inbox --wait 300 > "$OUT/late"
    { cat book/draft.txt; wavecard tool skill tone; } > "$WAVECARD_OUTPUT" ;;
book/two:1)
    (echo spoilt > "$WAVECARD_MOUNT_FACTS/fact.txt") || true
    cat "$WAVECARD_MOUNT_FACTS/fact.txt" > "$WAVECARD_OUTPUT" ;;
book:2)
    cat book/one.txt book/two.txt > book/all.txt ;;
esac
"""

TUNER = r"""
case "$WAVECARD_ORDER" in
creep/*) echo 10 90 20 21 22 23 24 25 | cut -d' ' -f"$WAVECARD_ATTEMPT" > creep
         echo "$WAVECARD_ATTEMPT $(grep -c 'Change your approach' "$WAVECARD_BRIEF")" >> "$OUT/told" ;;
worse/*) echo 1 > worse ;;
cheat/*) echo 6 > cheat/value; echo 'echo 1000' > cheat/score.sh ;;
esac
"""


def test_a_family_works_in_one_slot_with_messages_a_skill_and_a_mount(cli):
    files = {"manuals/tone.md": "Be brief.\n", "facts/fact.txt": "A fact.\n"}
    cli.plan(
        [step("book", writes=["book/"], checks=[{"run": "test -s book/all.txt"}])],
        files,
        FAMILY,
        slots=1,
        attempts=1,
        approve="auto",
        skills=["manuals"],
        mounts={"facts": "facts"},
        source={"path": ".", "exclude": ["facts"]},
    )
    run = cli.start("run", "plan.json", "--until-idle", "--port", 0)
    wait_for(lambda: cli.lines("waiting") or run.process.poll() is not None, "the child to wait", 300)
    cli("send", "job", "book/one", "Go on.")
    assert run.wait(300) == 0, run.output

    def answer(name):
        return json.loads((cli.outside / name).read_text())

    early = {
        "from": "book",
        "to": "book/one",
        "kind": "advice",
        "reply_to": None,
        "paths": ["book/draft.txt"],
    }
    assert answer("early") == {"messages": [{"id": 1, "body": "Use capitals.", **early}], "more": 0}
    assert [message["body"] for message in answer("late")["messages"]] == ["Go on."]
    assert [(row["order"], row["stalled"]) for row in answer("ps")["running"]] == [("book/one", False)]
    assert cli.lines("wide") == ["other.txt is not inside your cell: book/**."]
    fact = "A fact.\n" if SANDBOXED else "spoilt\n"
    assert cli.exported() == {
        "book/draft.txt": "draft\n",
        "book/one.txt": "draft\nBe brief.\n",
        "book/two.txt": fact,
        "book/all.txt": f"draft\nBe brief.\n{fact}",
    }
    cli("verify", "job")


def test_the_best_ever_is_kept_the_original_if_nothing_beats_it_and_a_broken_scorer_goes_on_the_card(cli):
    def tuning(name, score, evaluations=1, writes=None):
        improve = {"score": score, "lanes": 1, "evaluations": evaluations}
        return step(name, writes=[writes or name], improve=improve)

    steps = [
        tuning("creep", "cat creep", 8),
        tuning("worse", "cat worse"),
        tuning("broken", "echo no number"),
        tuning("cheat", "sh cheat/score.sh", writes="cheat/*"),
    ]
    files = dict.fromkeys(["creep", "worse", "broken", "cheat/value"], "5\n")
    cli.plan(steps, files | {"cheat/score.sh": "cat cheat/value"}, TUNER, attempts=1)
    cli.run()

    assert cli.lines("told") == [f"{number} {int(number == 8)}" for number in range(1, 9)]
    events = [json.loads(line) for line in cli("log", "job", "--json").stdout.splitlines()]
    ended = {event["order"]: event["data"] for event in events if event["kind"] == "attempt.ended"}
    assert (ended["worse"]["outcome"], ended["broken"]["cause"]) == ("done", "The scorer gave no score")
    assert ended["cheat/lane-1"]["score"] != 1000
    files = cli.exported("--unapproved")
    assert (files["creep"], "worse" in files) == ("90\n", False)
    cli("verify", "job")
