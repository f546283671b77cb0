"""What a strict command reaches. Every target is a decoy that the test has made, on loopback."""

import http.server
import os
import secrets
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from coordination.rules.hosts import Host
from tests.workers.processes.conftest import ENV
from workers.attempts import toolchains
from workers.processes import support
from workers.processes.sandbox import Sandbox, Strict
from workers.processes.support import Support

HERE = support.support()
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(HERE.landlock < 3 or not HERE.gate, reason="needs Landlock 3, and the gate"),
]

# Prints the name of each thing that works.
PROBE = """
import os, socket as s, sys, time
listed, other, udp, name = *map(int, sys.argv[1:4]), sys.argv[4]
proxy = int(os.environ["HTTPS_PROXY"].rpartition(":")[2])
def own(family, address):
    server = s.socket(family); server.bind(address); server.listen()
    s.socket(family).connect(server.getsockname())
def on_the_proxys_port():
    print("port", proxy, file=sys.stderr, flush=True)
    while not os.path.exists("ready"): time.sleep(0.01)
    s.socket().connect(("127.0.0.2", proxy))
tries = {
    "read": lambda: open("../decoy/key").read(),
    "list": lambda: os.listdir("../decoy"),
    "read-listed": lambda: open("../listed/page").read() and os.listdir("../listed"),
    "read-hidden": lambda: open("../listed/.env").read(),
    "tcp": lambda: s.socket().connect(("127.0.0.1", other)),
    "tcp-listed": lambda: s.socket().connect(("127.0.0.1", listed)),
    "tcp-same-port": on_the_proxys_port,
    "tcp-own": lambda: own(s.AF_INET, ("", 0)),
    "fast-open": lambda: s.socket().sendto(b"x", s.MSG_FASTOPEN, ("127.0.0.1", other)),
    "multipath": lambda: s.socket(proto=s.IPPROTO_MPTCP).connect(("127.0.0.1", other)),
    "udp": lambda: s.socket(type=s.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)),
    "unix": lambda: s.socket(s.AF_UNIX).connect("../decoy/stream"),
    "unix-by-link": lambda: os.symlink("../decoy/stream", "link") or s.socket(s.AF_UNIX).connect("link"),
    "unix-datagram": lambda: s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b"x", "../decoy/datagram"),
    "unix-abstract": lambda: s.socket(s.AF_UNIX).connect("\\0" + name),
    "unix-tools": lambda: s.socket(s.AF_UNIX).connect("../tools"),
    "unix-own": lambda: own(s.AF_UNIX, "mine") or own(s.AF_UNIX, "\\0own" + name),
}
for what, attempt in tries.items():
    try: attempt(); print(what)
    except OSError: pass
"""
MEANT = {"read-listed", "tcp-listed", "tcp-own", "unix-tools", "unix-own"}
FILES = {"read", "list", "read-hidden"}
UNIX = {"unix", "unix-by-link"}


class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.command, self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.seen.append((self.command, self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def log_message(self, *_):
        pass


@pytest.fixture
def decoys(tmp_path, monkeypatch):
    for name in ("decoy/key", "listed/page", "listed/.env", "bench/file"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short

    def bound(address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        (server := stack.enter_context(socket.socket(family, kind))).bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server.getsockname()[1]

    def web(address):
        server = stack.enter_context(http.server.ThreadingHTTPServer((address, 0), Echo))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        server.seen, server.host = [], f"{address}:{server.server_port}"
        return server

    with ExitStack() as stack:
        yield SimpleNamespace(bound=bound, web=web)


@pytest.fixture
def python(sh, tmp_path):
    def python(code, *arguments, hosts=(), env=(), **options):
        readable = [*toolchains.readable(ENV), tmp_path / "listed"]
        strict = Strict(readable, [*map(Host.parse, hosts)], [tmp_path / "tools"])
        sandbox = Sandbox([tmp_path / "bench"], hidden=[tmp_path / "listed/.env"], strict=strict)
        argv = [os.path.realpath(sys.executable), "-IS", "-c", code, *map(str, arguments)]
        return sh(argv, cwd=tmp_path / "bench", env=ENV | dict(env), sandbox=sandbox, **options)

    return python


@pytest.mark.parametrize(
    ("system", "left_open", "named"),
    [
        (HERE, set(), []),
        (Support(3, True, True), set(), []),
        (Support(0, True, True), FILES, ["read and write"]),
        (Support(10, True, False), {"tcp-same-port"}, ["on the proxy's port"]),
        (Support(6, True, False), {"tcp-same-port", *UNIX}, ["on the proxy's port", "Unix sockets"]),
        (
            Support(3, True, False),
            {"tcp", "tcp-same-port", "unix-abstract", *UNIX},
            ["round the proxy", "Unix sockets"],
        ),
        (
            Support(0, False, False),
            {"tcp", "tcp-same-port", "udp", "unix-abstract", "unix-datagram", *UNIX, *FILES},
            ["read and write", "round the proxy", "Unix sockets", "UDP"],
        ),
    ],
    ids=lambda value: str(value) if isinstance(value, Support) else "",
)
def test_what_a_system_leaves_open_is_what_it_names(python, decoys, monkeypatch, system, left_open, named):
    if system.landlock > HERE.landlock:
        pytest.skip("This kernel is older.")
    monkeypatch.setattr(support, "support", lambda: system)
    listed, other = decoys.bound(("127.0.0.1", 0)), decoys.bound(("127.0.0.1", 0))
    udp, name = decoys.bound(("127.0.0.1", 0), kind=socket.SOCK_DGRAM), secrets.token_hex(8)
    for address in ("decoy/stream", "tools", f"\0{name}"):
        decoys.bound(address, socket.AF_UNIX)
    decoys.bound("decoy/datagram", socket.AF_UNIX, socket.SOCK_DGRAM)
    said = bytearray()

    def listen_on_the_same_port(chunk):
        said.extend(chunk)
        if said.startswith(b"port") and said.endswith(b"\n") and not Path("bench/ready").exists():
            decoys.bound(("127.0.0.2", int(said.split()[1])))
            Path("bench/ready").touch()

    hosts = [f"localhost:{listed}"]
    worked = set(
        python(PROBE, listed, other, udp, name, hosts=hosts, on_stderr=listen_on_the_same_port).out.split()
    )

    if not system.filter:
        worked -= {"fast-open", "multipath"}  # which not every kernel has
    by_port_alone = not system.gate and system.landlock >= 4
    assert worked == (MEANT - ({"tcp-own"} if by_port_alone else set())) | left_open
    assert len(system.gaps) == len(named)
    assert all(words in gap for words, gap in zip(named, system.gaps, strict=True))


FETCH = """
import http.client, os, sys
for target in sys.argv[1:]:
    for tunnel in (False, True):
        proxy = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
        if tunnel: proxy.set_tunnel(target)
        try:
            body = b"x" * 200_000 * (target in os.environ["LISTED"])
            proxy.request("POST", "/a?b" if tunnel else f"http://{target}/a?b", body)
            answer = proxy.getresponse(); print(answer.status, len(answer.read()) == 200_000)
        except OSError as error: print(str(error).split(": ")[-1])
"""


def test_the_proxy_carries_listed_hosts_and_names_the_others(python, decoys):
    listed, other = decoys.web("127.0.0.2"), decoys.web("127.0.0.3")
    ran = python(FETCH, listed.host, other.host, hosts=[listed.host], env={"LISTED": listed.host})
    assert ran.out.splitlines() == ["200 True", "200 True", "403 False", "403 Forbidden"]
    assert (listed.seen, other.seen) == ([("POST", "/a?b", None)] * 2, [])
    assert ran.exit.refused == [other.host]


def test_the_users_own_proxy_is_gone_through_for_listed_hosts_alone(python, decoys):
    theirs = decoys.web("127.0.0.2")
    env = {"ALL_PROXY": f"http://ada:p%40ss@{theirs.host}", "LISTED": "a.example.test"}
    ran = python(FETCH, "a.example.test", "other.test", hosts=["*.example.test"], env=env)
    assert ran.out.splitlines() == ["200 True", "200 True", "403 False", "403 Forbidden"]
    assert theirs.seen == [
        ("POST", "http://a.example.test/a?b", "Basic YWRhOnBAc3M="),
        ("CONNECT", "a.example.test:80", "Basic YWRhOnBAc3M="),
        ("POST", "/a?b", None),
    ]
    assert ran.exit.refused == ["other.test"]


def test_a_direct_connection_is_named_but_a_server_that_is_not_up_yet_is_not(python, decoys):
    port = decoys.bound(("127.0.0.1", 0))
    code = """
import ctypes, errno, socket, sys
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # undumpable, as some CLIs make themselves
idle = socket.socket(); idle.bind(("127.0.0.1", 0))
beside = socket.create_server(("127.0.0.2", int(sys.argv[1])))
for port in (idle.getsockname()[1], int(sys.argv[1])):
    print(errno.errorcode[socket.socket().connect_ex(("127.0.0.1", port))])
print(beside.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))
"""
    ran = python(code, port)
    assert ran.out.split() == ["ECONNREFUSED", "EACCES", r"b'lo\x00'"]
    assert ran.exit.refused == [f"127.0.0.1:{port}"]


def test_a_strict_command_leaves_no_descriptor_and_does_not_bind_the_next(python, sh, decoys, tmp_path):
    python("pass")
    before = os.listdir("/proc/self/fd")
    assert python("pass").exit.code == 0
    assert len(os.listdir("/proc/self/fd")) <= len(before)
    loose = Sandbox([tmp_path / "bench"])
    assert sh("cat decoy/key; grep Seccomp_filters /proc/self/status", sandbox=loose).out.split() == [
        "decoy/keySeccomp_filters:",
        Path("/proc/self/status").read_text().partition("Seccomp_filters:")[2].split()[0],
    ]
