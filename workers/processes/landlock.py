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
PATH_BENEATH = 1
SCOPE_SIGNAL = 2
PR_SET_NO_NEW_PRIVS = 38

EXECUTE, WRITE_FILE, READ_FILE, REFER, TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 13, 1 << 14
REMOVE_AND_MAKE = 0x1FF0
MAKE_DEVICE = 1 << 6 | 1 << 11
READ = EXECUTE | READ_FILE
WRITE = READ | WRITE_FILE | TRUNCATE | REFER | REMOVE_AND_MAKE & ~MAKE_DEVICE
ON_FILES = READ | WRITE_FILE | TRUNCATE  # the other rights exist only for folders

DEVICES = [b"/dev/" + name for name in b"null zero full random urandom tty ptmx pts shm".split()]

# What root keeps: owning and reading files, changing user, low ports. CAP_SYS_ADMIN and CAP_PERFMON
# would open other processes' environments despite Landlock.
CAPABILITIES = 0b100_1111_1011
CAPABILITY_VERSION = 0x20080522

Rule = tuple[bytes, int, int]  # a path, its inode, and the rights beneath it

libc = ctypes.CDLL(None, use_errno=True)
_rulesets: dict[tuple[Rule, ...], int] = {}


@cache
def abi() -> int:
    """Returns the kernel's Landlock version, or 0 where there is none."""
    return max(int(libc.syscall(CREATE_RULESET, None, 0, 1)), 0) if sys.platform == "linux" else 0


def ruleset(writable: Sequence[bytes], readable: Sequence[bytes], hidden: Sequence[bytes]) -> int:
    """Returns a descriptor for `restrict`. It is reused while the same files get the same rights."""
    _drop_privileges()
    hiding = {_resolve(path) for path in hidden}
    holders = {folder for path in hiding for folder in _ancestors(path)}
    grants = [(path, READ) for path in (b"/", *map(_resolve, readable))]
    grants += [(path, WRITE) for path in (*DEVICES, *map(_resolve, writable))]
    rules = tuple(rule for path, rights in grants for rule in _around(path, rights, hiding, holders))
    if rules not in _rulesets:
        if len(_rulesets) >= 4:
            os.close(_rulesets.pop(next(iter(_rulesets))))
        _rulesets[rules] = _build(rules)
    return _rulesets[rules]


@cache
def _drop_privileges() -> None:
    """Gives up what would undo the sandbox: once, and for all that this process starts from now on."""
    _checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    header, held = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(libc.capget(header, held))
    _checked(libc.capset(header, (ctypes.c_uint32 * 6)(*(each & CAPABILITIES for each in held[:3]))))


def restrict(fd: int) -> None:
    _checked(libc.syscall(RESTRICT_SELF, fd, 0))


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
        rules = []
        for entry in os.scandir(path):
            if entry.path in holders:
                rules += _around(entry.path, rights, hidden, holders)
            elif entry.path not in hidden:
                rules.append((entry.path, entry.inode(), rights))
        return rules
    except OSError:  # what is missing or cannot be listed gets no rights
        return []


def _build(rules: Sequence[Rule]) -> int:
    handled = (WRITE | MAKE_DEVICE) & ~(REFER if abi() < 2 else 0) & ~(TRUNCATE if abi() < 3 else 0)
    attributes = struct.pack("QQQ", handled, 0, SCOPE_SIGNAL if abi() >= 6 else 0)
    fd = _checked(libc.syscall(CREATE_RULESET, attributes, len(attributes), 0))
    for path, _, rights in rules:
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # a link may lead into what is hidden
        except OSError:
            continue
        rights &= handled if stat.S_ISDIR(os.fstat(target).st_mode) else handled & ON_FILES
        libc.syscall(ADD_RULE, fd, PATH_BENEATH, struct.pack("=Qi", rights, target), 0)  # failing denies
        os.close(target)
    return fd


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"the sandbox failed: {os.strerror(ctypes.get_errno())}")
    return result
