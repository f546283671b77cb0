"""Starts one command at a time for a runner, and sees to it that nothing of the command is left.

It runs as a script with the standard library alone, because a small process is quick to fork. As a
subreaper it inherits every orphan, so a child cannot get away by `setsid` or a double fork. It ends the
command when told to, when its standard input closes (the worker died), and when it has been awake
for half a lease with no word (the worker froze). Past the deadline it pauses the command, until a renewal
says that the order is still its own: that is what it finds when the machine has slept.
"""

import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from workers.processes import clock, landlock, seccomp, wire

PR_SET_CHILD_SUBREAPER = 36
TICK = 0.1  # seconds; no timer of `select` counts a suspend, so the clock is read this often
EXIT_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}

Paths = list[bytes]
Rules = tuple[int, Paths, Paths, Paths, Paths, Paths, Paths, tuple[int, ...] | None]  # for `landlock.ruleset`


class Supervisor:
    def __init__(self, channel: socket.socket, lease: float, grace: float) -> None:
        self.channel = channel
        self.lease, self.grace = lease, grace
        self.deadline = 0.0
        self.paused: set[int] = set()  # process groups
        self.leaving = False
        self.pid = 0
        self.code: int | None = None
        self.subreaper = sys.platform == "linux" and not landlock.libc.prctl(
            PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0
        )
        self.signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        # Handled and not ignored: a command inherits what is ignored or blocked.
        for number in (*EXIT_SIGNALS, signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def serve(self) -> None:
        while not self.leaving:
            if self.wait(None, self.channel):
                (kind, *request), fds = wire.receive(self.channel)
                if kind == "run":
                    wire.send(self.channel, ("ended", *self.run(fds, *request)))
                elif kind == "ready":  # anything else was meant for a command that has ended since
                    wire.send(self.channel, ("ready",))

    def run(
        self,
        fds: list[int],
        deadline: float,
        argv: list[bytes],
        cwd: bytes,
        env: dict[bytes, bytes],
        rules: Rules | None,
        calls: tuple[bytes, bool] | None,
    ) -> tuple[int | None, str, str]:
        def confine() -> None:
            if ruleset is not None:
                landlock.restrict(ruleset)
            if calls and (listener := seccomp.install(*calls)):
                wire.send(self.channel, ("gate",), [listener])

        try:
            if rules or calls:
                landlock.drop_privileges()
            ruleset = landlock.ruleset(*rules) if rules else None
            self.pid, self.code = start(argv, cwd, env, fds, confine), None
        except OSError as error:
            return 127, "", f"{argv[0].decode(errors='replace')}: {error.strerror or error}"
        finally:
            for fd in fds:
                os.close(fd)
        self.deadline, self.paused = deadline, set()
        try:
            wire.send(self.channel, ("started", self.pid))
            stopped = self.watch()
        finally:
            self.end_tree()
        return self.code, stopped, ""

    def watch(self) -> str:
        """Waits until the command exits or has to be ended."""
        awake = clock.AwakeClock()
        heard = awake()
        while self.reap() and self.code is None:
            if self.leaving:
                return "supervisor"
            self.enforce_deadline()
            if self.wait(TICK, self.channel):
                (kind, *values), _ = wire.receive(self.channel)
                if kind == "stop":
                    break
                [self.deadline], heard = values, awake()
            elif awake() - heard >= self.lease / 2:
                return "lease"
        return ""

    def enforce_deadline(self) -> None:
        """Pauses the command past its deadline, and lets it go on after a renewal."""
        if clock.now() >= self.deadline:
            self.paused = self.paused or self.groups()
            signal_groups(self.paused, signal.SIGSTOP)  # each time: whoever continued us may continue them
        elif self.paused:
            signal_groups(self.groups(), signal.SIGCONT)
            self.paused = set()

    def end_tree(self) -> None:
        """Ends all that is left of the command. It gives no grace once the order may be another's."""
        if not self.reap():
            return
        last = min(clock.now() + self.grace, self.deadline + self.lease / 4)
        if clock.now() < last:
            signal_groups(self.groups(), signal.SIGTERM, signal.SIGCONT)
        while self.reap():
            if clock.now() >= last:
                signal_groups(self.groups(), signal.SIGKILL)
            self.wait(0.02)

    def reap(self) -> bool:
        """Collects the dead, and says whether anything of the command is left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self.pid and self.code is None:
                    self.code = os.waitstatus_to_exitcode(child[1])
        except ChildProcessError:
            return not self.subreaper and signal_group(self.pid, 0)
        return True

    def groups(self) -> set[int]:
        # By group, which the kernel signals at once: a process that keeps forking outruns a list of pids.
        return descendant_groups() if self.subreaper else {self.pid}

    def wait(self, timeout: float | None, *channels: socket.socket) -> bool:
        """Sleeps until a signal or a message comes, and says whether there is a message."""
        watched = [self.signals, *(channel.fileno() for channel in channels)]
        ready = select.select(watched, [], [], timeout)[0]
        if self.signals in ready and EXIT_SIGNALS.intersection(os.read(self.signals, 4096)):
            self.leaving = True
        return self.channel.fileno() in ready


def start(
    argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], fds: list[int], confine: Callable[[], None]
) -> int:
    program = find(argv[0], cwd, env)
    stdin, stdout, stderr = fds
    complaints, complain = os.pipe()
    try:
        # The child does as little as it can: each page of Python that it touches is copied.
        if not (pid := os.fork()):
            try:
                os.setsid()
                os.chdir(cwd)
                confine()  # while standard input is still the channel
                os.dup2(stdin, 0)
                os.dup2(stdout, 1)
                os.dup2(stderr, 2)
                os.execve(program, argv, env)
            except (OSError, ValueError) as error:
                os.write(complain, str(error).encode(errors="replace")[:500])
            finally:
                os._exit(127)
    finally:
        os.close(complain)
        complaint = os.read(complaints, 500)  # a successful exec closes the pipe
        os.close(complaints)
    if complaint:
        os.waitpid(pid, 0)
        raise OSError(complaint.decode(errors="replace"))
    return pid


def find(program: bytes, cwd: bytes, env: dict[bytes, bytes]) -> bytes:
    if b"/" in program or b"\0" in program:
        return program
    for folder in env.get(b"PATH", os.defpath.encode()).split(b":"):
        path = b"%s/%s" % (folder if folder.startswith(b"/") else b"%s/%s" % (cwd, folder), program)
        if b"\0" not in path and os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    raise FileNotFoundError("not found on PATH")


def descendant_groups() -> set[int]:
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            _, parent, group = file.read().rpartition(b")")[2].split()[:3]
            children.setdefault(int(parent), []).append((int(name), int(group)))
    found = children.pop(os.getpid(), [])
    for pid, _ in found:
        found += children.pop(pid, [])
    return {group for _, group in found if group > 1}  # a dying process shows 0 or -1


def signal_groups(groups: set[int], *numbers: int) -> None:
    for number in numbers:
        for group in groups:
            signal_group(group, number)


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    with suppress(ConnectionError):
        Supervisor(socket.socket(fileno=0), *map(float, sys.argv[1:])).serve()
