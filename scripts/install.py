"""Installs packages into the Python that runs this, as `pip install ARGUMENTS` would, in less time.

It uses uv, which downloads in parallel. uv does not read pip's settings, so they are passed on.
With a setting that is not listed here, or if uv fails, pip does the work.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

CONSTRAINTS = Path(__file__).resolve().parents[1] / "constraints.txt"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
PIP_INSTALL = [*PIP, "install", "--quiet", "--constraint", str(CONSTRAINTS)]
# pip takes the best version of all its indexes, where uv would keep to the first that has the package.
UV_INSTALL = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-config"]
UV_INSTALL += ["--python", sys.executable, "--index-strategy", "unsafe-best-match"]

# Each of pip's settings with uv's variable for it, which keeps a password out of the list of processes.
VARIABLES = {
    "cert": "SSL_CERT_FILE",
    "constraint": "UV_CONSTRAINT",
    "default-timeout": "UV_HTTP_TIMEOUT",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "index-url": "UV_INDEX_URL",
    "no-cache-dir": "UV_NO_CACHE",
    "timeout": "UV_HTTP_TIMEOUT",
    "trusted-host": "UV_INSECURE_HOST",
}
HARMLESS = {
    "break-system-packages",
    "cache-dir",
    "disable-pip-version-check",
    "no-input",
    "progress-bar",
    "require-virtualenv",
    "root-user-action",
}


def read_settings(listing: str) -> dict[str, str]:
    """Returns the settings that `pip install` goes by, from the output of `pip config list`."""
    lines = [line.partition("=") for line in listing.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # the last wins
        for key, _, value in lines
        if key.startswith(section)
    }


def uv_variables(settings: dict[str, str]) -> dict[str, str] | None:
    """Returns the variables that give uv these settings, or None if it cannot be given them all."""
    if settings.keys() - VARIABLES.keys() - HARMLESS:
        return None
    return {
        VARIABLES[name]: ("," if name == "find-links" else " ").join(value.split())
        for name, value in settings.items()
        if name in VARIABLES
    }


def install_with_uv(arguments: list[str]) -> bool:
    """Returns whether uv could be used, and has installed them."""
    listing = subprocess.run([*PIP, "config", "list"], capture_output=True, text=True)
    variables = None if listing.returncode else uv_variables(read_settings(listing.stdout))
    if variables is None or subprocess.run([*PIP_INSTALL, "uv"], capture_output=True).returncode:
        return False
    env = {name: value for name, value in os.environ.items() if "INDEX" not in name or name[:3] != "UV_"}
    constraints = [CONSTRAINTS.as_uri(), *variables.pop("UV_CONSTRAINT", "").split()]
    env |= variables | {"UV_CONSTRAINT": " ".join(constraints)}
    return not subprocess.run([*UV_INSTALL, *arguments], env=env, capture_output=True).returncode


if __name__ == "__main__":
    if not install_with_uv(sys.argv[1:]):
        print("Installing with pip, which takes a minute or two.", flush=True)
        sys.exit(subprocess.call([*PIP_INSTALL, *sys.argv[1:]]))
