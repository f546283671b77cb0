"""Real package managers and compilers, through the `wavecard` command and in its sandbox."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.coordination.results.test_examples import scripted
from tests.support.plans import step
from tests.support.work import committed, git

pytestmark = [
    pytest.mark.skipif(
        "REAL_TOOLS" not in os.environ, reason="Needs npm's registry and PyPI: `make test-tools`."
    ),
    pytest.mark.timeout(600),
]

CONVERT = """set -e; cd "packages/$WAVECARD_VAR_PACKAGE/src"
    sed -e 's/(cents, percent) {/(cents: number, percent: number) {/' -e 's/(cents) {/(cents: number) {/' \
        -e 's/(lines,/(lines: { cents: number; count: number }[],/' index.js > index.ts; rm index.js
    if [ "$WAVECARD_ATTEMPT" = 1 ] && [ "$WAVECARD_VAR_PACKAGE" = money ]; then
        echo 'throw new Error("replaced");' >> index.ts
    fi"""


def test_the_typescript_example_ends_as_a_branch_and_a_package_that_throws_fails(cli):
    scripted(cli, "typescript", CONVERT, approve="auto")
    committed(cli.project, {})
    subprocess.run(["npm", "ci"], cwd=cli.project, check=True, capture_output=True)  # the user's own
    tried = cli("run", "plan.json", "--dry-run", "--checks", timeout=300).stdout
    assert "0 to look at" in tried
    cli.run(code=0, timeout=300)
    failed, done = cli.attempts("convert/money")
    assert ("Error: replaced" in failed["reason"], done["outcome"]) == (True, "done")
    assert done["refused_hosts"] == []
    cli("export", "job", "--branch", "types")
    assert "cents: number" in git(cli.project, "show", "types:packages/money/src/index.ts")
    assert len(list(cli.home.glob("setups/*/made"))) == 1


PYTHON = {
    "pyproject.toml": """
        [project]
        name = "shop"
        version = "1"
        dependencies = ["pytest"]
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        """,
    "src/shop/__init__.py": "def price():\n    return 'right'\n",
    "tests/test_shop.py": "import shop\ndef test_price():\n    assert shop.price() == 'right'\n",
    ".gitignore": ".venv\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
    "src/lib.rs": '#[test]\nfn price() { assert_eq!("right".replace(\'r\', "l"), "light"); }\n',
    ".gitignore": "target\n",
}
GO = {
    "go.mod": "module shop\n",
    "shop.go": 'package main\nconst price = "right"\nfunc main() { if price[0] != 114 { panic(price) } }\n',
}
NODE = {
    "package.json": json.dumps({"dependencies": {"price": "file:price", "is-number": "7.0.0"}}),
    "price/package.json": '{"name": "price", "version": "1.0.0"}',
    "price/index.js": "module.exports = 'right'\n",
    "test.js": "require('is-number'); require('assert').equal(require('price'), 'right')",
    ".gitignore": "node_modules\n",
}
REGISTRIES = ["registry.npmjs.org", "registry.yarnpkg.com", "pypi.org", "files.pythonhosted.org"]
PIP = "python3 -m venv .venv && .venv/bin/pip install"
# The project, the file to change, how its lock file is made, the set-up and what that keeps, and the check.
CASES = {
    "uv": (PYTHON, "src/shop/__init__.py", "uv lock", "uv sync --locked", ".venv", "uv run pytest -q"),
    "uv-alone": (PYTHON, "src/shop/__init__.py", "uv lock", "", "", "uv run pytest -q"),
    "python3-editable": (PYTHON, "src/shop/__init__.py", "", f"{PIP} -e .", ".venv", "pytest -q"),
    "python3-copied": (PYTHON, "src/shop/__init__.py", "", f"{PIP} .", ".venv", "pytest -q"),
    "cargo": (
        RUST,
        "src/lib.rs",
        "cargo generate-lockfile",
        "cargo build --all-targets",
        "target",
        "cargo test",
    ),
    "cargo-alone": (RUST, "src/lib.rs", "cargo generate-lockfile", "", "", "cargo test"),
    "go": (GO, "shop.go", "", "go build -o /dev/null .", "", "go run ."),
    "npm-alone": (NODE, "price/index.js", "npm install", "", "", "npm ci && node test.js"),
    "pnpm": (
        NODE,
        "price/index.js",
        "pnpm install",
        "pnpm install --frozen-lockfile",
        "node_modules",
        "pnpm exec node test.js",
    ),
    "yarn": (
        NODE,
        "price/index.js",
        "yarn install",
        "yarn install --frozen-lockfile",
        "node_modules",
        "yarn node test.js",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_check_judges_the_attempts_code(cli, case):
    files, code, lock, install, keep, check = CASES[case]
    if not shutil.which(tool := case.partition("-")[0]):
        pytest.skip(f"{tool} is not installed")
    command = (
        f"""if [ "$WAVECARD_ATTEMPT" = 1 ]; then sed -i s/right/wrong/ {code}; else echo >> {code}; fi"""
    )
    setup = {"run": install, "keep": keep.split(), "hosts": REGISTRIES} if install else None
    sandbox = "strict" if install else {"hosts": REGISTRIES}
    steps = [step("a", writes=[code], checks=[{"run": check}])]
    cli.plan(steps, files, command, setup=setup, sandbox=sandbox, approve="auto", attempts=2)
    subprocess.run(lock, shell=True, cwd=cli.project, check=True, capture_output=True)
    done = cli.run(code=None, timeout=500)
    attempts = cli.attempts("a")
    assert [each["outcome"] for each in attempts] == ["failed", "done"], (done.stdout, attempts)
    assert "ong" in attempts[0]["reason"].partition("It said:")[2]


@pytest.fixture
def registry(tmp_path):
    """A Cargo registry on loopback with one crate, `tax`."""
    (root := tmp_path / "registry").joinpath("3/t").mkdir(parents=True)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    with tarfile.open(root / "tax.crate", "w:gz") as crate:
        for name, text in {"Cargo.toml": RUST["Cargo.toml"].replace("shop", "tax"), "src/lib.rs": ""}.items():
            entry = tarfile.TarInfo(f"tax-1.0.0/{name}")
            entry.size = len(text)
            crate.addfile(entry, io.BytesIO(text.encode()))
    checksum = hashlib.sha256((root / "tax.crate").read_bytes()).hexdigest()
    (root / "3/t/tax").write_text(
        json.dumps({"name": "tax", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum})
    )
    url = f"http://127.0.0.1:{server.server_port}"
    (root / "config.json").write_text(json.dumps({"dl": url + "/{crate}.crate"}))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield url
    server.shutdown()
    server.server_close()


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.parametrize("setup", [None, {"run": "cargo fetch"}], ids=["the user's", "the set-up's"])
def test_cargo_finds_crates_without_the_network(cli, registry, tmp_path, setup):
    (home := tmp_path / "cargo").mkdir()
    (home / "config.toml").write_text(
        f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{registry}/"\n'
    )
    cli.env["CARGO_HOME"] = str(home)
    files = RUST | {"Cargo.toml": RUST["Cargo.toml"] + '[dependencies]\ntax = "1"\n'}
    cli.plan([step("a", checks=[{"run": "cargo check --offline"}])], files, setup=setup, attempts=1)
    command = ["cargo", "generate-lockfile" if setup else "fetch"]
    subprocess.run(command, cwd=cli.project, env=cli.env, check=True, capture_output=True)
    cli.run()
    assert [(each["outcome"], each["reason"]) for each in cli.attempts("a")] == [("done", "")]


@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
def test_maven_gets_a_repository_of_its_own_also_where_the_path_has_a_space(cli):
    pom = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>"
    check = 'mvn -X validate | grep -F "repository at $XDG_CACHE_HOME/maven"'
    files = {"pom.xml": f"{pom}<version>1</version></project>"}
    cli.plan([step("a", checks=[{"run": check}])], files, setup={"run": "true"}, attempts=1)
    cli.env["WAVECARD_HOME"] = f"{cli.home} 2"
    cli.run()
    assert [(each["outcome"], each["reason"]) for each in cli.attempts("a")] == [("done", "")]
