import pytest

from coordination.rules import ecosystems


@pytest.mark.parametrize(
    ("paths", "counted"),
    [
        ("package.json a/package.json package-lock.json clock.json src/lock.js", "package-lock.json"),
        ("package.json api/pyproject.toml api/uv.lock", "api/uv.lock package.json"),
        (
            "dev-requirements.txt requirements/base.txt a.txt",
            "dev-requirements.txt requirements/base.txt",
        ),
        ("go.mod go.sum Gemfile.lock pom.xml", "Gemfile.lock go.sum pom.xml"),
    ],
)
def test_lock_files_count_and_manifests_that_have_none(paths, counted):
    assert ecosystems.lock_files(paths.split()) == counted.split()


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("> tsc\n\nsh: 1: tsc: not found", "tsc"),
        ("sh: vitest: command not found", "vitest"),
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package '@shop/money' imported from", "@shop/money"),
        ("a.ts(1,2): error TS2307: Cannot find module 'zod' or its", "zod"),
        ("/usr/bin/python3: No module named pytest", "pytest"),
        ("Error: Cannot find module './new'", ""),
        ("ModuleNotFoundError: No module named 'shop.new'", ""),
        ("AssertionError: user 7 not found", ""),
        ("Error: user: not found", ""),
    ],
)
def test_a_missing_dependency_is_told_from_work_that_is_yet_to_be_done(output, missing):
    assert ecosystems.missing_dependency(output, ["src/shop/price.py"]) == missing


def test_the_suggestion_fits_the_command():
    paths = ["package.json", "pnpm-lock.yaml", "pyproject.toml", "uv.lock"]
    assert ecosystems.suggest_setup(paths, "pytest -q") == "setup: {run: uv sync --locked, keep: [.venv]}"
    assert "pnpm install" in ecosystems.suggest_setup(paths, "tsc")
