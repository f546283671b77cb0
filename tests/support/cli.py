"""The real `wavecard` command, on a home of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.support import forks
from tests.support.plans import write_plan
from tests.support.services import wait_for

COMMAND = str(Path(sys.executable).with_name("wavecard"))

run_afresh = partial(subprocess.run, capture_output=True, text=True)


class Background:
    def __init__(self, argv, output, start=subprocess.Popen, **options):
        self.path = output
        with output.open("w") as file, open(os.devnull) as nothing:
            self.process = start(argv, stdin=nothing, stdout=file, stderr=file, **options)
        self.pid = self.process.pid

    @property
    def output(self):
        return self.path.read_text()

    def expect(self, pattern, timeout=60):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"It ended without printing {pattern!r}:\n{self.output}"
            return match

        return wait_for(found, f"the output {pattern!r}", timeout)

    def link(self):
        return self.expect(r"Dashboard: (\S+)\n")[1]

    def wait(self, timeout=90):
        return self.process.wait(timeout)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()


class Cli:
    """`project` holds the plan and is the current folder. Agents may write to `outside`, their $OUT."""

    def __init__(self, folder):
        self.command, self.forking = COMMAND, not os.environ.get("WAVECARD_TEST_NO_FORK")
        self.folder, self.home = folder, folder / "private" / "home"
        self.project, self.outside = folder / "project", folder / "outside"
        self.project.mkdir()
        self.outside.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("WAVECARD_")}
        self.env |= {"WAVECARD_HOME": str(self.home), "BROWSER": "true"}
        self.started = []

    def __call__(self, *arguments, code=0, stdin="", timeout=120, **env):
        """`code=None` accepts any exit code."""
        env = self.env | env
        argv = [self.command, *map(str, arguments)]
        run = forks.run if self.forks(argv, env) else run_afresh
        done = run(argv, cwd=self.project, env=env, input=stdin, timeout=timeout)
        assert code in (None, done.returncode), f"Exit {done.returncode}:\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, **env):
        return self.background([self.command, *map(str, arguments)], self.env | env)

    def background(self, argv, env, label=""):
        output = self.folder / f"output-{len(self.started)}{label}.txt"
        start = forks.Fork if self.forks(argv, env) else subprocess.Popen
        self.started.append(Background(argv, output, start, cwd=self.project, env=env))
        return self.started[-1]

    def forks(self, argv, env):
        return self.forking and argv[0] == COMMAND and forks.would_do(env)

    def plan(self, steps, files=None, command='echo ok > "$WAVECARD_OUTPUT"', agent=None, **keys):
        script = {"command": command, "writable": [str(self.outside)], **(agent or {})}
        keys = {
            "agents": {"script": script},
            **keys,
            "env": {"OUT": str(self.outside), **keys.get("env", {})},
        }
        return write_plan(self.project, steps, files, **keys)

    def run(self, *options, code=3, **env):
        return self("run", "plan.json", "--until-idle", "--port", 0, *options, code=code, **env)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def statuses(self, job="job"):
        return {order["id"]: order["status"] for order in self.json("status", job)["orders"]}

    def attempts(self, key, job="job"):
        return self.json("show", job, key)["attempts"]

    def items(self, job="job"):
        return [item for card in self.json("card", job)["cards"] for item in card["items"]]

    def answer(self, kind, choice="yes", *options, job="job"):
        (item,) = [item for item in self.items(job) if item["kind"] == kind]
        return self("answer", item["id"], choice, *options)

    def exported(self, *options, job="job"):
        target = self.folder / "exported"
        self("export", job, target, *options)
        return {
            str(path.relative_to(target)): path.read_text() for path in target.rglob("*") if path.is_file()
        }

    def lines(self, name):
        """Of a file that agents keep in `outside`."""
        path = self.outside / name
        return path.read_text().splitlines() if path.exists() else []

    def close(self):
        for background in self.started:
            background.process.kill()
            background.process.wait()
