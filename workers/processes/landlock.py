"""Sandboxes commands with Linux's Landlock, which needs no root or package. See docs/security.md.

Landlock can only allow. So a path is hidden by allowing the siblings of each of its ancestors.
"""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterator, Sequence
from functools import cache

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PATH_BENEATH, NET_PORT = 1, 2
SCOPE_ABSTRACT_UNIX, SCOPE_SIGNAL = 1, 2
CONNECT_TCP, SEND_UDP = 1 << 1, 1 << 3
TCP_ABI, SCOPES_ABI, UNIX_ABI, UDP_ABI = 4, 6, 9, 10  # the versions that brought each
PR_SET_NO_NEW_PRIVS = 38

EXECUTE, WRITE_FILE, READ_FILE, REFER, TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 13, 1 << 14
READ_DIR, RESOLVE_UNIX = 1 << 3, 1 << 16  # only a strict sandbox withholds these
REMOVE_AND_MAKE = 0x1FF0
MAKE_DEVICE = 1 << 6 | 1 << 11
READ = EXECUTE | READ_FILE | READ_DIR
WRITE = READ | WRITE_FILE | TRUNCATE | REFER | REMOVE_AND_MAKE & ~MAKE_DEVICE
ON_FILES = EXECUTE | READ_FILE | WRITE_FILE | TRUNCATE | RESOLVE_UNIX  # the others exist only for folders

DEVICES = [b"/dev/" + name for name in b"null zero full random urandom tty ptmx pts shm".split()]

# What root keeps: owning and reading files, changing user, low ports. CAP_SYS_ADMIN and CAP_PERFMON
# would open other processes' environments despite Landlock.
CAPABILITIES = 0b100_1111_1011
CAPABILITY_VERSION = 0x20080522

Rule = tuple[bytes, int, int]  # a path, its inode, and the rights beneath it

libc = ctypes.CDLL(None, use_errno=True)
_rulesets: dict[object, int] = {}


@cache
def abi() -> int:
    """Returns the kernel's Landlock version, or 0 where there is none."""
    return max(int(libc.syscall(CREATE_RULESET, None, 0, 1)), 0) if sys.platform == "linux" else 0


def ruleset(
    version: int,
    writable: Sequence[bytes],
    readable: Sequence[bytes],
    hidden: Sequence[bytes],
    surroundings: Sequence[bytes],
    listable: Sequence[bytes],
    sockets: Sequence[bytes],
    ports: tuple[int, ...] | None,
) -> int:
    """Returns a descriptor for `restrict`. It is reused while the same files get the same rights.

    `surroundings` can be read too, but unlike `readable` they open nothing within a hidden folder.
    With `ports` it is strict: nothing else can be read or listed, and only those ports and sockets reached.
    """
    hiding = {_resolve(path) for path in hidden}
    holders = {folder for path in hiding for folder in _ancestors(path)}
    within = tuple(path + b"/" for path in hiding)
    grants = [(path, READ) for path in map(_resolve, surroundings) if not path.startswith(within)]
    grants += [(path, READ) for path in map(_resolve, readable)]
    grants += [(path, WRITE) for path in (*DEVICES, *map(_resolve, writable))]
    grants += [(path, READ_DIR) for path in map(_resolve, listable)]
    grants += [(path, RESOLVE_UNIX) for path in map(_resolve, sockets)]
    rules = tuple(rule for path, rights in grants for rule in _around(path, rights, hiding, holders))
    if (key := (version, rules, ports)) not in _rulesets:
        if len(_rulesets) >= 4:
            os.close(_rulesets.pop(next(iter(_rulesets))))
        _rulesets[key] = _build(*key)
    return _rulesets[key]


@cache
def drop_privileges() -> None:
    """Gives up what would undo the sandbox: once, and for all that this process starts from now on."""
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    header, held = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, held))
    checked(libc.capset(header, (ctypes.c_uint32 * 6)(*(each & CAPABILITIES for each in held[:3]))))


def restrict(fd: int) -> None:
    checked(libc.syscall(RESTRICT_SELF, fd, 0))


def _resolve(path: bytes) -> bytes:
    """Returns what os.path.realpath does, in three system calls and not one for each folder."""
    try:
        fd = os.open(path, os.O_PATH)
        try:
            return os.readlink(b"/proc/self/fd/%d" % fd)
        finally:
            os.close(fd)
    except OSError:
        return os.path.realpath(path)


def _ancestors(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path
    yield b"/"


def _around(path: bytes, rights: int, hidden: set[bytes], holders: set[bytes]) -> list[Rule]:
    """Returns rules that grant the rights on all beneath the path but what is hidden there."""
    try:
        if path in hidden:
            return []
        if path not in holders:
            return [(path, os.lstat(path).st_ino, rights)]
        rules = [(path, os.lstat(path).st_ino, rights & READ_DIR)]
        for entry in os.scandir(path):
            if entry.path in holders:
                rules += _around(entry.path, rights, hidden, holders)
            elif entry.path not in hidden:
                rules.append((entry.path, entry.inode(), rights))
        return rules
    except OSError:  # what is missing or cannot be listed gets no rights
        return []


def _handled(version: int, strict: bool) -> tuple[int, int, int]:
    """Returns the rights over files, the rights over the network and the scopes that are withheld."""

    def since(first: int, rights: int) -> int:
        return rights if version >= first else 0

    files = EXECUTE | READ_FILE | WRITE_FILE | REMOVE_AND_MAKE | since(2, REFER) | since(3, TRUNCATE)
    if not strict:
        return files, 0, since(SCOPES_ABI, SCOPE_SIGNAL)
    return (
        files | READ_DIR | since(UNIX_ABI, RESOLVE_UNIX),
        since(TCP_ABI, CONNECT_TCP) | since(UDP_ABI, SEND_UDP),
        since(SCOPES_ABI, SCOPE_SIGNAL | SCOPE_ABSTRACT_UNIX),
    )


def _build(version: int, rules: Sequence[Rule], ports: Sequence[int] | None) -> int:
    handled, network, scopes = _handled(version, strict=ports is not None)
    attributes = struct.pack("QQQ", handled, network, scopes)
    fd = checked(libc.syscall(CREATE_RULESET, attributes, len(attributes), 0))
    for port in ports if ports and network else ():
        libc.syscall(ADD_RULE, fd, NET_PORT, struct.pack("QQ", CONNECT_TCP, port), 0)
    for path, _, rights in rules:
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # a link may lead into what is hidden
        except OSError:
            continue
        rights &= handled if stat.S_ISDIR(os.fstat(target).st_mode) else handled & ON_FILES
        libc.syscall(ADD_RULE, fd, PATH_BENEATH, struct.pack("=Qi", rights, target), 0)  # failing denies
        os.close(target)
    return fd


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"the sandbox failed: {os.strerror(ctypes.get_errno())}")
    return result
