"""Builds the filter of system calls that closes the network to a strict command. See docs/security.md.

The filter leaves only TCP and Unix sockets, and holds each `connect` and `listen` for gate.py to judge.
The supervisor imports this, so it keeps to the standard library.
"""

import ctypes
import errno
import os
import socket
import struct
import sys
from functools import cache

from workers.processes.landlock import checked, libc

# Per processor: its name in a filter, and the numbers of these calls.
CALLS = ["seccomp", "socket", "socketpair", "connect", "listen", "sendto", "sendmsg", "sendmmsg", "prctl"]
MACHINES = {
    "x86_64": (0xC000003E, 317, 41, 53, 42, 50, 44, 46, 307, 157),
    "aarch64": (0xC00000B7, 277, 198, 199, 203, 201, 206, 211, 269, 167),
}
ARCH, *_numbers = MACHINES.get(os.uname().machine if sys.platform == "linux" else "", (0,))
NUMBER = dict(zip(CALLS, _numbers, strict=False))  # empty on any other system
IO_URING_SETUP, X32 = 425, 0x40000000

SET_MODE_FILTER = 1
SPEC_ALLOW, NEW_LISTENER, WAIT_KILLABLE = 1 << 2, 1 << 3, 1 << 5
ALLOW, HOLD, FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
LOAD, AND, IF_EQUAL, IF_AT_LEAST, IF_ANY, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
AF_NETLINK, MSG_FASTOPEN, PR_SET_DUMPABLE = 16, 0x20000000, 4

Code = list[tuple[int, int, int, int]]  # an operation, how far to jump if true and if false, and a value


@cache
def program(*, gated: bool, datagrams: bool) -> bytes:
    """Returns the filter. With `datagrams` such sockets can be made, as Landlock then stops their sending."""
    allow, deny, absent = _return(ALLOW), _return(FAIL | errno.EACCES), _return(FAIL | errno.ENOSYS)
    kind = [*_argument(1), (AND, 0, 0, 0xF)]

    def only(*values: int) -> Code:
        return [step for value in values for step in _when(value, allow)] + deny

    unix = kind + only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET, *[socket.SOCK_DGRAM] * datagrams)
    # By protocol too: Landlock does not see Multipath TCP, SCTP or ping.
    internet = kind + _when(socket.SOCK_STREAM, _argument(2) + only(0, socket.IPPROTO_TCP))
    internet += _when(socket.SOCK_DGRAM, _argument(2) + only(0, socket.IPPROTO_UDP)) * datagrams + deny
    sockets = _argument(0) + _when(socket.AF_UNIX, unix)
    sockets += _when(socket.AF_INET, internet) + _when(socket.AF_INET6, internet)
    sockets += _when(AF_NETLINK, _argument(2) + only(0)) + deny  # 0 lists the machine's own addresses

    native = [(LOAD, 0, 0, 0), *_when(X32, absent, IF_AT_LEAST)]
    native += _when(IO_URING_SETUP, absent)  # it would make sockets, and connect them, past this filter
    native += _when(NUMBER["socket"], sockets) + _when(NUMBER["socketpair"], sockets)
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # Fast Open connects as it sends
        native += _when(NUMBER[call], _argument(flags) + _when(MSG_FASTOPEN, deny, IF_ANY) + allow)
    if gated:
        native += _when(NUMBER["connect"], _return(HOLD)) + _when(NUMBER["listen"], _return(HOLD))
        # The gate could not read the calls of a process that made itself undumpable, so that does nothing.
        native += _when(NUMBER["prctl"], _argument(0) + _when(PR_SET_DUMPABLE, _return(FAIL)) + allow)
    code = [(LOAD, 0, 0, 4), *_when(ARCH, native + allow), *absent]
    return b"".join(struct.pack("HBBI", *step) for step in code)


def install(code: bytes, gated: bool) -> int:
    """Puts this thread, and all that it starts, under the filter. Returns the gate's descriptor, or 0."""
    header = struct.pack("HP", len(code) // 8, ctypes.cast(code, ctypes.c_void_p).value)  # type: ignore[arg-type]
    flags = SPEC_ALLOW | NEW_LISTENER * gated
    # Since Linux 5.19, a signal need not interrupt a call that the gate has begun to make.
    if gated and (fd := libc.syscall(NUMBER["seccomp"], SET_MODE_FILTER, flags | WAIT_KILLABLE, header)) > 0:
        return int(fd)
    return checked(libc.syscall(NUMBER["seccomp"], SET_MODE_FILTER, flags, header))


def _argument(index: int) -> Code:
    return [(LOAD, 0, 0, 16 + 8 * index)]


def _when(value: int, then: Code, test: int = IF_EQUAL) -> Code:
    return [(test, 0, len(then), value), *then]


def _return(action: int) -> Code:
    return [(RETURN, 0, 0, action)]
