import shutil

import pytest


@pytest.fixture
def cli(cli, tmp_path):
    """On a machine with no agent CLI, key or login but those that a test puts there."""
    cli.bin = tmp_path / "bin"
    cli.bin.mkdir()
    for program in ("sh", "cat", "cp", "grep", "sleep", "sort", "touch", "tr"):
        (cli.bin / program).symlink_to(shutil.which(program))
    cli.env = {"WAVECARD_HOME": str(cli.home), "HOME": str(cli.outside), "PATH": str(cli.bin)}
    return cli


@pytest.fixture
def install(cli):
    """Puts a program of that name on PATH. It leaves a mark if it is ever run."""

    def install(name):
        (cli.bin / name).write_text(f"#!/bin/sh\necho {name} >> {cli.outside}/ran\n")
        (cli.bin / name).chmod(0o755)

    return install
