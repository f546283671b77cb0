"""Finds out which parts of a strict sandbox this system can enforce."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from workers.processes import gate, landlock, seccomp


@dataclass(frozen=True)
class Support:
    landlock: int  # its version, or 0
    filter: bool  # seccomp.py
    gate: bool  # gate.py

    @property
    def gaps(self) -> list[str]:
        """Returns what a strict command can still do here. Each goes on from "agents can"."""
        by_port = self.filter and self.landlock >= landlock.TCP_ABI
        gaps = {
            "read and write whatever you can": not self.landlock,
            "reach any host by going round the proxy": not self.gate and not by_port,
            "reach any host on the proxy's port or a listed one, and be reached": not self.gate and by_port,
            "connect to Unix sockets such as Docker's": not self.gate and self.landlock < landlock.UNIX_ABI,
            "send UDP": not self.filter and self.landlock < landlock.UDP_ABI,
        }
        return [gap for gap, is_open in gaps.items() if is_open]


@cache
def support() -> Support:
    """Tries each part, since a container or a security module may forbid what the kernel has."""
    gated = _can_filter(gated=True) and _can_borrow()
    return Support(landlock.abi(), gated or _can_filter(gated=False), gated)


def _can_filter(*, gated: bool) -> bool:
    def install() -> None:
        landlock.checked(landlock.libc.prctl(landlock.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        if listener := seccomp.install(seccomp.program(gated=gated, datagrams=False), gated):
            os.close(listener)

    with ThreadPoolExecutor(1) as thread:  # both calls bind their own thread alone, and end with it
        return bool(seccomp.NUMBER) and thread.submit(install).exception() is None


def _can_borrow() -> bool:
    """Returns whether this process may take the sockets of those that it starts, and read their memory."""
    ours, theirs = socket.socketpair()
    try:
        with theirs, subprocess.Popen(["/bin/sh"], stdin=theirs.fileno(), env={}) as child, ours:
            gate.borrow_socket(child.pid, 0).close()
            gate.read_memory(child.pid, 0, 0)
    except OSError:
        return False
    return True
