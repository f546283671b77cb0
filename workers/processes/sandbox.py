"""Describes a command's sandbox, and keeps the worker's side of it while the command runs."""

import os
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from coordination.rules.hosts import Host
from workers.processes import landlock, seccomp, support
from workers.processes.gate import Gate
from workers.processes.streams import Streams

if TYPE_CHECKING:
    from workers.processes.proxy import Connections

MOST_REFUSED = 20  # hosts that are noted for one command


@dataclass(frozen=True)
class Strict:
    """Closes a sandbox: beyond its own folders, the command reads and reaches only these."""

    readable: Sequence[Path] = ()  # in place of all files. What is hidden stays so.
    hosts: Sequence[Host] = ()
    sockets: Sequence[Path] = ()  # Unix sockets, besides those in its writable folders
    listable: Sequence[Path] = ()  # folders of which it may see the names


@dataclass(frozen=True)
class Sandbox:
    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()  # although they lie in a hidden folder
    hidden: Sequence[Path] = ()
    strict: Strict | None = None


class Enclosure:
    """One command's sandbox. A strict one has a proxy and a gate, which cost no thread until used."""

    def __init__(self, sandbox: Sandbox | None, env: Mapping[str, str]) -> None:
        self.env, self.refused = env, list[str]()
        self._sandbox, self._given = sandbox, env
        self._gate: Gate | None = None
        self._proxy: socket.socket | None = None
        self._connections: Connections | None = None
        if sandbox and sandbox.strict:
            self._proxy = socket.create_server(("127.0.0.1", 0))
            self._proxy.setblocking(False)
            self._address = Host(*self._proxy.getsockname())
            self._hosts = sandbox.strict.hosts
            self._sockets = [*sandbox.writable, *sandbox.strict.sockets]
            self.env = {**env, **_proxy_variables(f"http://{self._address}", support.support().gate)}

    def encode(self) -> tuple[object, object]:
        """Returns what the supervisor applies: Landlock's rules, and the filter of system calls."""
        if not (sandbox := self._sandbox):
            return None, None
        paths = [_encoded(each) for each in (sandbox.writable, sandbox.readable, sandbox.hidden)]
        if not (strict := sandbox.strict):
            return (landlock.abi(), *paths, [b"/"], [], [], None) if landlock.abi() else None, None
        has = support.support()
        # The gate connects for the command, so with one, Landlock need allow no connection at all.
        ports = () if has.gate else tuple(filter(None, (host.port for host in self._direct())))
        sockets = [] if has.gate else _encoded(self._sockets)
        rules = (has.landlock, *paths, *map(_encoded, (strict.readable, strict.listable)), sockets, ports)
        code = has.filter and seccomp.program(gated=has.gate, datagrams=has.landlock >= landlock.UDP_ABI)
        return rules if has.landlock else None, (code, has.gate) if code else None

    def watch_calls(self, streams: Streams, listener: int) -> None:
        listed = [self._address, *self._hosts]
        self._gate = Gate(
            listener, lambda host: host == self._address or self._admit(host), listed, self._sockets
        )
        streams.watch(listener, self._gate.take_call)

    def watch_proxy(self, streams: Streams) -> None:
        if self._proxy:
            streams.watch(self._proxy.fileno(), self._accept)

    def close(self) -> None:
        for part in (self._gate, self._proxy, self._connections):
            if part is not None:
                part.close()

    def _direct(self) -> list[Host]:
        """Returns what a program may have to reach without the proxy, such as a database on this machine."""
        return [self._address, *(host for host in self._hosts if host.is_local)]

    def _accept(self) -> None:
        from workers.processes.proxy import Connections  # http.client is slow to import

        assert self._proxy
        self._connections = self._connections or Connections(self._admit, self._given)
        with suppress(OSError):
            client = self._proxy.accept()[0]
            client.setblocking(True)
            self._connections.serve(client)

    def _admit(self, host: Host) -> bool:
        if host.is_among(self._hosts):
            return True
        if str(host) not in self.refused and len(self.refused) < MOST_REFUSED:
            self.refused.append(str(host))
        return False


def _proxy_variables(url: str, gated: bool) -> dict[str, str]:
    """Returns the variables that send programs to the proxy. A gate judges loopback by itself."""
    direct = "localhost,127.0.0.1,::1" if gated else ""
    values = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
    return values | {name.upper(): value for name, value in values.items()} | {"NODE_USE_ENV_PROXY": "1"}


def _encoded(paths: Iterable[Path]) -> list[bytes]:
    return [os.fsencode(path.absolute()) for path in paths]
