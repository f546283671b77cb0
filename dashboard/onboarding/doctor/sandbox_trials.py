"""Runs trial commands in the sandbox for `doctor`. They aim only at files and sockets that are made here."""

import os
import socket
import sys
import tempfile
from pathlib import Path

from django.conf import settings

from workers.attempts import toolchains
from workers.processes.runner import Runner, Sandbox, Stop
from workers.processes.sandbox import Strict
from workers.processes.support import Support

PATIENCE = 10  # seconds
# Exits 0 only if it can write in its own folder, and can neither write in the other nor read there.
ORDINARY = "echo x > own && ! cat ../other/file && ! touch ../other/new"
# Exits 0 only if each of the tries that it is given is refused.
STRICT = """
import socket, sys
tcp, udp, unix, *closed = sys.argv[1:]
tries = {
    "a file": lambda: open("../other/file"),
    "TCP": lambda: socket.socket().connect(("127.0.0.1", int(tcp))),
    "UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("127.0.0.1", int(udp))),
    "a Unix socket": lambda: socket.socket(socket.AF_UNIX).connect(unix),
}
for name in closed:
    try:
        tries[name]()
    except PermissionError:
        continue
    sys.exit(f"It reached {name}.")
"""


def try_ordinary() -> str:
    """Returns what went wrong with a command in the sandbox that every plan has, or ""."""
    with tempfile.TemporaryDirectory() as folder:
        return _run(["sh", "-c", ORDINARY], Path(folder), strict=False)


def try_strict(system: Support) -> str:
    """Returns what went wrong with a strict command, of what this system should stop, or ""."""
    closes = {
        "a file": system.landlock > 0,
        "TCP": system.closes_tcp,
        "UDP": system.closes_udp,
        "a Unix socket": system.closes_unix,
    }
    with (
        tempfile.TemporaryDirectory(dir=None if len(tempfile.gettempdir()) < 60 else "/tmp") as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"{folder}/socket")
        unix.listen()
        targets = [str(tcp.getsockname()[1]), str(udp.getsockname()[1]), unix.getsockname()]
        argv = [os.path.realpath(sys.executable), "-IS", "-c", STRICT, *targets, *filter(closes.get, closes)]
        return _run(argv, Path(folder), strict=True)


def _run(argv: list[str], folder: Path, *, strict: bool) -> str:
    own, other = folder / "own", folder / "other"
    own.mkdir()
    other.mkdir()
    (other / "file").touch()
    env = {name: os.environ[name] for name in toolchains.KNOWN if name in os.environ}
    env["PATH"] = f"{env.get('PATH', '')}:{os.defpath}"
    sandbox = (
        Sandbox([own], strict=Strict(toolchains.readable(env))) if strict else Sandbox([own], (), [other])
    )
    runner, said = Runner(settings.WAVECARD_LEASE + 2 * PATIENCE, f"doctor-{os.getpid()}"), bytearray()
    try:
        ended = runner.run(
            argv,
            cwd=own,
            env=env,
            stop=Stop(PATIENCE),
            sandbox=sandbox,
            on_stdout=said.extend,
            on_stderr=said.extend,
        )
    finally:
        runner.close()
    return ended.missing or (f"exit code {ended.code}. {said.decode(errors='replace')}" if ended.code else "")
