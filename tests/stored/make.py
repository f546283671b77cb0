"""Stores a job as this version does, for every later version to open: python -m tests.stored.make

Run it once for a release that changes a table or the ledger. The files of earlier versions never change.
"""

import gzip
import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.cli import Cli
from tests.support.plans import step

HERE = Path(__file__).parent

AGENT = """
wavecard tool cost 0.25
case "$WAVECARD_ORDER $WAVECARD_REASON" in
  "page/2 "*"Use a colour"*) ;;
  "page/2 "*) echo unfinished > "$WAVECARD_OUTPUT"; exit ;;
  "terms "*)
    wavecard tool record-get style
    wavecard tool record-put style --base 1 '{"tone": "plain"}'
    wavecard tool note "Keep it short."
    wavecard tool send page "The terms are ready." ;;
esac
echo "ok $WAVECARD_ORDER å" > "$WAVECARD_OUTPUT"
"""
SUMMARISER = """
case "$WAVECARD_ORDER $WAVECARD_REASON" in
  summary/[14]*) echo "I'm sorry, but I can't help with that." ;;
  *"Say more"*) echo "It lists all the terms." ;;
  *) echo "It lists the terms." ;;
esac > "$WAVECARD_OUTPUT"
"""
REPORTS = ("status", "card", "outputs", "kept-checks")


def make(cli):
    """The job is left halfway, with an item that was put off.

    Its summaries come from their second agent, and have flags, verdicts and a kept check.
    """
    pages = step("page", 3, needs=["terms"], reads=["notes.md"], checks=[{"contains": "ok"}])
    steps = [each | {"agent": "script"} for each in (step("terms"), pages, step("index", needs=["page"]))]
    steps.append(step("summary", 4, agent=["failing", "summariser"]))
    commands = {"script": "sh agent.sh", "failing": "false", "summariser": SUMMARISER}
    agents = {name: {"command": command} for name, command in commands.items()}
    files = {"agent.sh": AGENT, "notes.md": "Notes"}
    keys = {"budget": 10, "attempts": 2, "records": {"style": {"data": {"tone": "any"}}}}
    cli.plan(steps, files, agents=agents, env={"OUT": ""}, **keys)
    cli.run()
    cli("verdict", "job", "summary/2", "fine")
    cli("verdict", "job", "summary/3", "defect", "--note", "Say more.")
    cli("keep-check", "job", "summary", "absent: TODO", "--yes")
    cli.run()
    cli("flags", "job", "fine", "summary/1")
    for item in cli.items():
        cli("answer", item["id"], "yes", "--note", "Mind the terms.")
    cli.run()
    cli.answer("accept")
    cli.answer("failure", "later")
    cli("lesson", "keep", cli.json("lesson", "notes", "job")["notes"][0]["id"])
    cli("user", "add", "editor", "--role", "reviewer", stdin="a stored password\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cli, target = Cli(Path(folder)), HERE / version("wavecard")
        cli.env["LOGNAME"] = "owner"
        make(cli)
        target.mkdir()
        cli("backup", backup := cli.folder / "backup")
        (target / "wavecard.sqlite3.gz").write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
        cli("ledger", "job", cli.folder / "ledger")
        shutil.make_archive(str(target / "ledger"), "zip", cli.folder / "ledger")
        shutil.make_archive(str(target / "project"), "zip", cli.project)
        reports = {name: cli.json(name, "job") for name in REPORTS}
        (target / "reports.json").write_text(json.dumps(reports, indent=1) + "\n")
