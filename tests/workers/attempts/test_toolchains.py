import os

import pytest

from workers.attempts import toolchains

FILES = """
    .ssh/id .npmrc lib/notes bin/own .cargo/bin/cargo .cargo/credentials.toml .cargo/registry/crate
    .local/share/keyrings/login .local/share/cli/2.1 .local/share/cli/history
    npm/lib/node_modules/cli/run.js npm/lib/node_modules/other/index.js
    apps/venv/pyvenv.cfg apps/venv/bin/tool apps/python/bin/python3 apps/python/lib/os.py
    project/bin/script project/secret bench/file
"""
LINKS = {
    ".local/bin/cli": ".local/share/cli/2.1",
    ".local/bin/js": "npm/lib/node_modules/cli/run.js",
    ".local/bin/tool": "apps/venv/bin/tool",
    ".local/bin/folder": ".ssh",
    "apps/venv/bin/python": "apps/python/bin/python3",
    "bench/.bin": ".ssh",
    "bench/cargo/registry": ".ssh",
}


@pytest.fixture
def home(tmp_path):
    for name in [*FILES.split(), *LINKS]:
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(tmp_path / LINKS[name]) if name in LINKS else path.touch(0o755)
    return tmp_path


def test_programs_are_readable_with_their_libraries_and_nothing_beside_them(home, monkeypatch):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    folders = ["", "..", "bin", ".cargo/bin", ".local/bin", "project/bin", "bench/.bin"]
    path = os.pathsep.join([".", *(f"{home}/{folder}" for folder in folders)])
    env = {"HOME": str(home), "PATH": path, "CARGO_HOME": f"{home}/bench/cargo"}
    readable = toolchains.readable(env, writable=[home / "bench"])
    assert [name for name in FILES.split() if not any(map((home / name).is_relative_to, readable))] == [
        *(".ssh/id", ".npmrc", "lib/notes", ".cargo/credentials.toml"),
        *(".local/share/keyrings/login", ".local/share/cli/history", "project/secret", "bench/file"),
    ]


def test_a_home_inside_a_system_folder_is_left_out_of_it(home, monkeypatch):
    monkeypatch.setattr(toolchains, "SYSTEM", (str(home),))
    readable = toolchains.readable({"HOME": str(home / "apps/venv")})
    assert {home / "project", home / "apps/python"} <= set(readable)
    assert not any(map((home / "apps/venv/pyvenv.cfg").is_relative_to, readable))
