"""Each limit, passed, under a cap on memory and time. What comes must be a refusal that names it."""

import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.rig import Rig, rig
from tests.support.cli import COMMAND
from tests.support.plans import step

MB = 2**20
MEMORY = 1024 * MB
SECONDS = 60

BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghi", "bcdefghij", strict=True)
)
SPAWN = 'wavecard tool spawn part Split. --writes "$WAVECARD_OUTPUT"'
LARGE = """$(python -c 'print("x" * 110_000)')"""
PUT = f'wavecard tool record-put r --base $n "{{\\"f$n\\": \\"{LARGE}\\"}}"'
RECORD = f"for n in 1 2 3; do {PUT} >/dev/null || exit; done"


def sparse(folder: Path, count: int, size: int) -> None:
    for number in range(count):
        (place := folder / str(number % 500)).mkdir(exist_ok=True)
        with (place / str(number)).open("wb") as file:
            file.truncate(size)


def source(count: int, size: int) -> Callable[[Rig], object]:
    return lambda fresh: (fresh.plan([step("a")]), sparse(fresh.project, count, size))


def agent(command: str, writes: str = "a.txt", **keys: object) -> Callable[[Rig], object]:
    return lambda fresh: fresh.plan([step("a", writes=[writes])], command=command, attempts=1, **keys)


CASES: dict[str, tuple[Callable[[Rig], object], str]] = {
    "A plan of 6 MB": (lambda fresh: fresh.plan([step("a", task="x" * 6 * MB)]), "5 MB"),
    "A YAML alias bomb": (lambda fresh: (fresh.project / "plan.yaml").write_text(BOMB), "5 MB"),
    "200,001 orders": (lambda fresh: fresh.plan([step("a", 200_001)]), "200,000"),
    "A source file of 65 MB": (source(1, 65 * MB), "64 MB"),
    "A source of 2.4 GB": (source(40, 60 * MB), "2 GB"),
    "A source of 200,001 files": (source(200_001, 0), "200,000"),
    "An output file of 65 MB": (agent("truncate -s 65M a.txt"), "64 MB"),
    "An output of 300 MB": (
        agent("for n in 1 2 3 4 5; do truncate -s 6${n}000000 $n.txt; done", "*.txt"),
        "256 MB",
    ),
    "A record of 330 KB": (agent(RECORD, records={"r": {}}), "256 KB"),
    "Children four deep": (agent(SPAWN), "at most 3 deep"),
    "A log of 2 GB": (agent("yes | head -c 2000000000; exit 1"), "left out"),
}


def try_each() -> Iterator[tuple[str, str]]:
    for name, (prepare, words) in CASES.items():
        with rig() as fresh:
            prepare(fresh)
            start = time.monotonic()
            done = subprocess.run(
                [COMMAND, "run", next(fresh.project.glob("plan.*")), "--until-idle", "--port", "0"],
                env=fresh.env,
                capture_output=True,
                text=True,
                timeout=SECONDS,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
            )
            took = time.monotonic() - start
            said = done.stderr if done.returncode != 3 else f"{fresh.items()}{fresh.attempts('a')}"
            yield name, f"{took:.1f} s" if words in said else f"NOT NAMED: {said[-300:]!r}"
