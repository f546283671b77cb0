"""Judges each `connect` and `listen` of a strict command, which seccomp.py's filter holds meanwhile.

Landlock knows a port but no address, and before Linux 7.1 no Unix socket. The gate knows both. It makes an
allowed call itself, on the command's own socket and with its own copy of the address. Were the command let
go on instead, another of its threads could change the address after it was judged.
"""

import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from coordination.rules.hosts import Host
from workers.processes import seccomp
from workers.processes.landlock import checked, libc

PIDFD_OPEN, PIDFD_GETFD = 434, 438
RECEIVE, ANSWER, STILL_WAITS = 0xC0502100, 0xC0182101, 0x40082102
CALL = struct.Struct("QIIiIQ6Q")  # its id, thread, flags, number, processor, place and arguments
SO_BINDTODEVICE = 25
LONGEST_ADDRESS = 128
LISTENING = "0A"  # in /proc/net/tcp
AT_ONCE = 64  # calls of one command that may block in a thread; a further one is told to try again


class Gate:
    def __init__(
        self, listener: int, admit: Callable[[Host], bool], listed: Sequence[Host], sockets: Sequence[Path]
    ) -> None:
        """`admit` judges a host, and notes a refusal. Unix sockets may lie in `sockets`."""
        self._listener, self._admit, self._listed, self._sockets = listener, admit, listed, sockets
        self._own: set[int | bytes] = set()  # where the command listens: inodes, and abstract names
        self._room = threading.Semaphore(AT_ONCE)

    def take_call(self) -> None:
        """Answers the call that waits, in a thread, since `connect` may block."""
        with suppress(OSError):  # its caller has been killed
            fcntl.ioctl(self._listener, RECEIVE, call := bytearray(CALL.size))
            key, thread, _, number, _, _, *arguments = CALL.unpack(call)
            if not self._room.acquire(blocking=False):
                _answer(self._listener, key, errno.EAGAIN)
                return
            work = (os.dup(self._listener), key, thread, number, *arguments[:3])
            threading.Thread(target=self._serve, args=work, name="gate", daemon=True).start()

    def close(self) -> None:
        os.close(self._listener)

    def _serve(self, listener: int, key: int, thread: int, number: int, fd: int, at: int, size: int) -> None:
        code = errno.EACCES
        try:
            with borrow_socket(thread, ctypes.c_int(fd).value) as theirs:
                is_connect = number == seccomp.NUMBER["connect"]
                address = read_memory(thread, at, ctypes.c_uint(size).value) if is_connect else b""
                fcntl.ioctl(listener, STILL_WAITS, struct.pack("Q", key))  # so the id was no other thread's
                if is_connect:
                    self._connect(theirs, address, thread)
                else:
                    self._listen(theirs, ctypes.c_int(at).value)
            code = 0
        except OSError as error:
            code = error.errno or code
        except (ValueError, OverflowError):  # no address at all
            code = errno.EINVAL
        finally:
            self._room.release()
            _answer(listener, key, code)
            os.close(listener)

    def _listen(self, theirs: socket.socket, backlog: int) -> None:
        """Lets the command listen, but on loopback alone, and notes that the server is its own."""
        if theirs.family == socket.AF_UNIX:
            self._own.add(os.fsencode(theirs.getsockname()))
        elif theirs.getsockopt(socket.SOL_SOCKET, SO_BINDTODEVICE, 16).rstrip(b"\0") != b"lo":
            theirs.setsockopt(socket.SOL_SOCKET, SO_BINDTODEVICE, b"lo")
        self._own.add(os.fstat(theirs.fileno()).st_ino)
        checked(libc.listen(theirs.fileno(), backlog))

    def _connect(self, theirs: socket.socket, address: bytes, thread: int) -> None:
        if theirs.family == socket.AF_UNIX and address[2:3] != b"\0":
            self._connect_by_path(theirs, os.fsdecode(address[2:].partition(b"\0")[0]), thread)
            return
        if theirs.family == socket.AF_UNIX:
            allowed = address[2:] in self._own and _abstract_listeners(address[3:]) <= self._own
        else:
            allowed = theirs.type == socket.SOCK_STREAM and self._may_reach(_host(theirs.family, address))
        if not allowed:
            raise PermissionError
        checked(libc.connect(theirs.fileno(), address, len(address)))

    def _may_reach(self, host: Host) -> bool:
        if host.is_local and not host.is_among(self._listed):
            if not (servers := set(_tcp_listeners(host.port))):
                raise OSError(errno.ECONNREFUSED, "")  # as a test expects while it waits for its own server
            if servers <= self._own:
                return True
        return self._admit(host)

    def _connect_by_path(self, theirs: socket.socket, path: str, thread: int) -> None:
        path = re.sub(r"^/proc/self/", f"/proc/{thread}/", path)
        fd = os.open(os.path.join(f"/proc/{thread}/cwd", path), os.O_PATH)
        try:
            real = Path(os.readlink(held := f"/proc/self/fd/{fd}"))
            if not any(real.is_relative_to(os.path.realpath(folder)) for folder in self._sockets):
                raise PermissionError
            address = struct.pack("H", socket.AF_UNIX) + held.encode()
            checked(libc.connect(theirs.fileno(), address, len(address)))
        finally:
            os.close(fd)


def borrow_socket(thread: int, fd: int) -> socket.socket:
    """Returns a socket of another process."""
    leader = Path(f"/proc/{thread}/status").read_bytes().partition(b"\nTgid:")[2].split()[0]
    process = checked(libc.syscall(PIDFD_OPEN, int(leader), 0))
    try:
        copy = checked(libc.syscall(PIDFD_GETFD, process, fd, 0))
    finally:
        os.close(process)
    try:
        return socket.socket(fileno=copy)
    except OSError:
        os.close(copy)
        raise


def read_memory(thread: int, at: int, size: int) -> bytes:
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), min(size, LONGEST_ADDRESS), at)


def _answer(listener: int, key: int, code: int) -> None:
    with suppress(OSError):
        fcntl.ioctl(listener, ANSWER, struct.pack("QqiI", key, 0, -code, 0))


def _host(family: int, address: bytes) -> Host:
    if address[:2] != struct.pack("H", family):
        raise ValueError
    packed = address[4:8] if family == socket.AF_INET else address[8:24]
    return Host.at(socket.inet_ntop(family, packed), int.from_bytes(address[2:4]))


def _tcp_listeners(port: int | None) -> Iterator[int]:
    """Yields the inodes of the sockets that listen on a port of this machine."""
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/self/net/{table}") as lines:
            next(lines)
            for _, local, _, state, _, _, _, _, _, inode, *_ in map(str.split, lines):
                if state != LISTENING:  # those come first
                    break
                if int(local.rpartition(":")[2], 16) == port:
                    yield int(inode)


def _abstract_listeners(name: bytes) -> set[int]:
    """Returns the inodes of the sockets that listen under an abstract name."""
    rows = (line.split(maxsplit=7) for line in Path("/proc/self/net/unix").read_bytes().split(b"\n"))
    shown = [b"@" + name.replace(b"\0", b"@")]
    return {int(row[6]) for row in rows if row[7:] == shown and row[3] == b"00010000"}
