import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Blob, Job
from tests.support.plans import step, write_plan
from tests.support.work import committed, files_in
from workers.try_checks import try_checks
from workers.validate_plan import prepare

GIT = {"source": {"git": "."}, "attempts": 1}


def test_git_shows_what_an_attempt_changed_and_nothing_of_the_one_before(line, work):
    committed(line.folder, {"log.txt": "start\n", "run.sh": "", ".env": "KEY=1", ".gitignore": "*.tmp\n"})
    before = files_in(line.folder / ".git")
    command = """set -e
        git status --short; git stash list; git branch --format='%(refname:short)'; git log --format=%s
        git ls-files; test ! -e .git/hooks/pre-commit; git fsck 2>/dev/null >&2
        echo "$WAVECARD_ORDER" >> log.txt; touch junk.tmp
        git status --short; git diff -U0 | tail -n 1
        git stash -q; git stash apply -q; git checkout -qb mine; git commit -qam Mine
        mkdir -p .git/hooks; touch .git/hooks/pre-commit"""
    queue = {"id": "log", "each": {"n": {"range": 3}}, "task": "{{ n }}", "writes": ["log.txt"]}
    checks = [{"run": 'git diff main | grep -x "+$WAVECARD_ORDER"'}]
    line.submit([queue | {"checks": checks}], command=command, **GIT)
    attempts = work()
    assert line.statuses() == dict.fromkeys(["log/1", "log/2", "log/3"], "done")
    for key, attempt in attempts.items():
        assert store.text(attempt.log).splitlines() == [
            *["main", "The files that this order starts from"],
            *[".gitignore", "log.txt", "run.sh", " M log.txt", f"+{key}"],
        ]
    assert files_in(line.folder / ".git") == before


PROJECT = """
[project]
name = "shop"
version = "1"
[project.scripts]
shop = "shop.price:show"
"""
PRICE = "def show():\n    print('original')\n"
INSTALL = """
import sys
from setuptools import build_meta
from pip._internal.cli.main import main
folder = sys.argv[1]
wheel = build_meta.build_editable(folder)
main(["install", "--no-index", "--no-deps", "--disable-pip-version-check", f"{folder}/{wheel}"])
"""


@pytest.fixture(params=["src/shop", "shop"], ids=["path file", "import hook"])
def package(request, line, tmp_path):
    """A real editable install, made by setuptools and pip. Its style follows from the layout."""
    package = request.param
    modules = {f"{package}/__init__.py": "", f"{package}/price.py": PRICE, f"{package}/old.py": ""}
    single = {f"{Path(package).with_name('lone.py')}": ""}
    setup = '[tool.setuptools]\npackages = ["shop"]\npy-modules = ["lone"]\n' if package == "shop" else ""
    committed(
        line.folder,
        modules | single | {"pyproject.toml": PROJECT + setup, ".gitignore": ".venv\n*.egg-info\n"},
    )
    venv.create(line.folder / ".venv", symlinks=True)
    tools = {"PYTHONPATH": sysconfig.get_path("purelib"), "PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    argv = [line.folder / ".venv/bin/python", "-c", INSTALL, tmp_path / "wheels"]
    done = subprocess.run(argv, cwd=line.folder, env=tools, capture_output=True, text=True)
    assert "Successfully installed shop" in done.stdout, done.stderr
    assert bool(list(line.folder.glob(".venv/**/__editable__*finder.py"))) == (package == "shop")
    return package


def test_a_check_sees_the_attempts_code_and_not_the_editable_original(line, work, package, monkeypatch):
    lone = Path(package).with_name("lone.py")
    tasks = {
        "edit": (f"sed -i s/original/changed/ {package}/price.py", 'test "$(cd /; shop)" = changed'),
        "break": (f"echo 'def' > {package}/price.py", "python -I -c 'import shop.price'"),
        "delete": (f"rm {package}/old.py", "cd /; PYTHONPATH=x python -c 'import shop.old'"),
        "delete-top": (f"rm {lone}", "python -I -c 'import lone'"),
        "delete-all": (f"rm -r {package}", "python -I -c 'import shop'"),
    }
    steps = [
        {"id": name, "agent": name, "writes": ["**/*.py"], "checks": [{"run": tasks[name][1]}]}
        for name in tasks
    ]
    agents = {name: {"command": command} for name, (command, _) in tasks.items()}
    line.submit(steps[1:] + steps[:1], agents=agents, venv=".venv", **GIT)
    attempts = work()
    assert attempts["edit"].outcome == "done", attempts["edit"].reason
    assert "SyntaxError" in attempts["break"].reason
    for key, module in {"delete": "shop.old", "delete-top": "lone", "delete-all": "shop"}.items():
        assert f"No module named '{module}'" in attempts[key].reason

    monkeypatch.setenv("VIRTUAL_ENV", str(line.folder / ".venv"))
    warnings = prepare(write_plan(line.folder, [step("a")], **GIT)).warnings
    assert any("Checks would import the original code" in warning for warning in warnings)


def test_a_missing_venv_is_refused_at_once_or_later_pauses_the_agent(line, work):
    with pytest.raises(BadInput, match="There is no virtual environment at"):
        line.submit([step("a")], venv=".venv")
    venv.create(line.folder / ".venv", symlinks=True)
    line.submit([step("a")], venv=".venv")
    (line.folder / ".venv/bin/python").unlink()
    assert work()["a"].outcome == "broken"
    assert "There is no virtual environment" in line.item("outage").detail


def test_a_dry_run_tries_each_check_in_a_workbench_and_stores_nothing(line, settings):
    committed(line.folder, {"a.txt": "TODO\n", "check.sh": "echo 'No hints yet'; exit 1"})
    checks = [
        {"run": "sh check.sh"},
        {"run": "git diff --quiet && rm a.txt"},
        {"absent": "TODO"},
        {"run": "no-such-tool"},
    ]
    steps = [
        step("a", checks=checks),
        step("b", needs=["a"], checks=[{"contains": "x"}, {"run": "test -f a.txt"}]),
    ]
    submission = prepare(write_plan(line.folder, steps, wave_checks=[{"run": "false"}], **GIT))
    before, cached = files_in(line.folder), files_in(settings.WAVECARD_HOME / "cache")
    trials = list(try_checks(submission))
    assert [(trial.order, trial.finding, trial.expected, trial.fatal) for trial in trials] == [
        ("a", "fails", True, False),
        ("a", "passes", True, False),
        ("a", "fails", True, False),
        ("a", "cannot start", False, True),
        ("b", "has no file to read yet", True, False),
        ("b", "passes", True, False),
        ("wave_checks", "fails", False, False),
    ]
    assert "No hints yet" in trials[0].reason
    assert (files_in(line.folder), files_in(settings.WAVECARD_HOME / "cache")) == (before, cached)
    assert (Job.objects.count(), Blob.objects.count()) == (0, 0)
