"""Finds out which parts of a strict sandbox this system can enforce."""

import os
import socket
import subprocess
import sys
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
    def closes_tcp(self) -> bool:
        """By port at least. Without the filter, Multipath TCP would get past Landlock."""
        return self.gate or (self.filter and self.landlock >= landlock.TCP_ABI)

    @property
    def closes_udp(self) -> bool:
        return self.filter or self.landlock >= landlock.UDP_ABI

    @property
    def closes_unix(self) -> bool:
        return self.gate or self.landlock >= landlock.UNIX_ABI

    @property
    def gaps(self) -> list[str]:
        """Returns what a strict command can still do here. Each goes on from "agents can"."""
        closed = {
            "read and write whatever you can": self.landlock,
            "reach any host by going round the proxy": self.closes_tcp,
            "reach any host on the proxy's port or a listed one, and take connections": (
                self.gate or not self.closes_tcp
            ),
            "connect to Unix sockets such as Docker's": self.closes_unix,
            "send UDP": self.closes_udp,
        }
        return [gap for gap, is_closed in closed.items() if not is_closed]

    @property
    def causes(self) -> list[str]:
        """Returns a sentence on each part that is missing."""
        if sys.platform != "linux":
            return ["Only Linux can enforce it. Here, programs that use HTTPS_PROXY keep to its hosts."]
        causes = ["There is no Landlock, which came with Linux 5.13."] * (not self.landlock)
        if not self.filter:
            causes.append("System calls cannot be filtered: that takes seccomp, on x86-64 or ARM64.")
        elif not self.gate:
            causes.append(
                "The worker may not judge its commands' connections. In Docker, add the capability "
                "SYS_PTRACE. Elsewhere, kernel.yama.ptrace_scope must be 0 or 1, and no other sandbox "
                "may be judging them already."
            )
        return causes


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
