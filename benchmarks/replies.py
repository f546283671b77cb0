"""Reply mode beside a bare asyncio client. Both label the same rows, at a server that takes a second."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.rig import megabytes, rig
from tests.model_server import ModelServer, Request
from tests.support.services import wait_for

ROWS = int(os.environ.get("ROWS", 3000))
SLOTS = 100
LATENCY = 1.0  # seconds
TASK = "Say whether this review is good or bad, as JSON."
SCHEMA = {
    "type": "object",
    "properties": {"label": {"enum": ["good", "bad"]}, "why": {"type": "string"}},
    "required": ["label", "why"],
}


class SlowServer(ModelServer):
    def __init__(self) -> None:
        super().__init__(self._reply)
        self.arrivals: list[float] = []

    def _reply(self, request: Request) -> str:
        self.arrivals.append(time.time())
        why = f"Review {len(self.arrivals)} says that the kettle works."
        time.sleep(LATENCY)
        return json.dumps({"label": "good", "why": why})


def review(number: int) -> str:
    return f"Kettle number {number} came on time, boils quickly and has not leaked so far."


def measure() -> Iterator[tuple[str, str]]:
    """A rate counts from the first request that the server sees to the last reply that is stored."""
    with SlowServer() as server, tempfile.TemporaryDirectory() as folder:
        began = time.time()
        subprocess.run([sys.executable, "-m", "benchmarks.replies", f"{server.url}/v1", folder], check=True)
        bare = ROWS / (max(file.stat().st_mtime for file in Path(folder).iterdir()) - server.arrivals[0])
    yield "Bare client", f"{bare:.1f} rows/s, after a start of {server.arrivals[0] - began:.1f} s"
    yield from _ours(bare)


def _ours(bare: float) -> Iterator[tuple[str, str]]:
    with SlowServer() as server, rig() as fresh:
        rows = "".join(f'{number},"{review(number)}"\n' for number in range(ROWS))
        step = {
            "id": "label",
            "each": {"row": {"rows": "reviews.csv", "key": "id"}},
            "task": f"{TASK}\n\n{{{{ row.review }}}}",
            "writes": "labels/{{ row.id }}.json",
            "checks": [{"schema": SCHEMA}],
        }
        agent = {"model": "openai:gpt-4o-mini", "base_url": f"{server.url}/v1", "tools": []}
        fresh.plan([step], {"reviews.csv": f"id,review\n{rows}"}, agents={"rows": agent}, slots=SLOTS)
        fresh("submit", "plan.json")
        began = time.time()
        worker = psutil.Process(fresh.start("run", "plan.json", "--port", 0, "--no-browser").pid)
        wait_for(lambda: server.arrivals, "the first request", timeout=600)
        before = sum(worker.cpu_times()[:2])
        wait_for(lambda: len(server.arrivals) >= ROWS, "the last request", timeout=1800)
        used = sum(worker.cpu_times()[:2]) - before
        memory = sum(megabytes(process.pid) for process in (worker, *worker.children(recursive=True)))
        fresh.wait_for_done(ROWS)
        rate = ROWS / (max(end for _, end in fresh.spans()) - server.arrivals[0])
    yield "Wavecard", f"{rate:.1f} rows/s, after a start of {server.arrivals[0] - began:.1f} s"
    yield "Against the bare client", f"{rate / bare:.2f}"
    yield "Processor time per row, in the worker", f"{used / ROWS * 1000:.1f} ms"
    yield "Memory, of all its processes", f"{memory:.0f} MB"


async def bare_client(url: str, folder: Path) -> None:
    """What one would write by hand: OpenAI's SDK, a semaphore, and a file for each reply."""
    from openai import AsyncOpenAI

    client, slots = AsyncOpenAI(base_url=url, api_key="none"), asyncio.Semaphore(SLOTS)

    async def label(number: int) -> None:
        async with slots:
            reply = await client.chat.completions.create(
                model="gpt-4o-mini",
                messages=[{"role": "user", "content": f"{TASK}\n\n{review(number)}"}],
                response_format={"type": "json_schema", "json_schema": {"name": "label", "schema": SCHEMA}},
            )
        (folder / f"{number}.json").write_text(reply.choices[0].message.content or "")

    async with client:
        await asyncio.gather(*map(label, range(ROWS)))


if __name__ == "__main__":
    asyncio.run(bare_client(sys.argv[1], Path(sys.argv[2])))
