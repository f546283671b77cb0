"""Judges an attempt's output: the self-check and the re-check, its cell alone, or a score."""

from collections.abc import Sequence
from dataclasses import replace

from coordination.actions.hand_in import Checked
from coordination.models import Check
from coordination.rules.files import Change, Output, changed, digest
from coordination.rules.outcomes import Verdict
from workers.attempts.context import AttemptContext
from workers.faults import Persist
from workers.processes.runner import Exit
from workers.workbench import Draft, empty


def check_cell(context: AttemptContext, draft: Draft) -> Verdict:
    """Checks only that it wrote nowhere else. What it must write may be left to its children."""
    terms = replace(context.terms, checks=(), partial=True)
    return context.check(draft, context.halt, terms=terms)


def measure(context: AttemptContext, command: str, changes: Sequence[Change]) -> tuple[Exit, str, str]:
    """Runs a scorer on a clean tree. Returns its exit, its standard output, and all that it said."""
    context.lay(changed(context.tree, changes))
    empty(context.slot.scratch)
    if context.uninstallable:
        return Exit(1), "", context.uninstallable
    out, err = context.new_log(), context.new_log()
    with context.timed() as stop:
        ended = context.run(
            context.slot.runner, ["sh", "-c", command], context.env, stop, out.write, err.write
        )
    return ended, out.text(), out.text() + err.text()


def check_twice(
    context: AttemptContext, persist: Persist = lambda step: step()
) -> tuple[Output, list[Checked]]:
    """Runs the self-check on the workbench as it was left, then the re-check on the kept bytes.

    `persist` runs each step, and may repeat it.
    """
    draft = persist(context.collect)
    output = Output(draft.changes, context.bases)
    checks = [persist(lambda: _self_checked(context, draft, output))] if context.spec else []
    if all(checked.verdict.passed for checked in checks):
        checks.append(persist(lambda: _rechecked(context, output)))
    return output, checks


def _self_checked(context: AttemptContext, draft: Draft, output: Output) -> Checked:
    if context.dependencies and _runs_commands(context):
        tree = changed(context.tree, output.changes)
        if context.dependencies.differs_for(tree):  # whoever changed a lock file may have no way to install
            context.lay(tree)
    return _checked(context, Check.Kind.SELF, draft, output)


def _runs_commands(context: AttemptContext) -> bool:
    return any(check.run for check in context.terms.checks)


def _rechecked(context: AttemptContext, output: Output) -> Checked:
    if _runs_commands(context):  # the others read the kept bytes themselves
        context.lay(changed(context.tree, output.changes))
        empty(context.slot.scratch)
    return _checked(context, Check.Kind.RE, Draft(output.changes), output)


def _checked(context: AttemptContext, kind: Check.Kind, draft: Draft, output: Output) -> Checked:
    with context.timed() as stop:
        verdict = context.check(draft, stop)
    return Checked(
        kind, context.order.digest, digest(output.encode()), verdict, context.order.parts.get("checks")
    )
