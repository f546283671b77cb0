# Adds type hints to a package: one order per module, and one commit per order on export.
name: type-hints
source: {git: .}
venv: .venv
slots: 4
budget: 3.00
timeout: 10m

sandbox: strict
agents:
  coder:
    preset: claude  # or codex, gemini, opencode; docs/agents.md has the other kinds
    model: sonnet
    max_cost: 0.50

wave_checks:
  - run: python -m unittest discover -s tests

steps:
  - id: hints
    each:
      module: {files: "src/**/*.py"}
    allow_unchanged: true  # some modules need nothing
    task: Add type hints to {{ module }}, so that it passes strict mypy. Do not change what it does.
    writes: ["{{ module }}"]
    checks:
      - run: python -m mypy --strict --follow-imports=silent "$WAVECARD_VAR_MODULE"
      - absent: "type: ignore"
