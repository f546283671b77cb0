"""Says in the terminal what agents can reach."""

from django.conf import settings

from coordination.errors import Refused
from coordination.plans.spec import Plan
from coordination.plans.spec.sandbox import unenforced
from dashboard.cli.terminal import say, warn


def say_reach(plan: Plan, *, in_full: bool = False) -> None:
    """Says what a plan leaves open, and what this system does if the plan's agents will run here."""
    from workers.attempts import confinement

    if plan.unconfined or in_full:
        say(plan.reach)
    if settings.WAVECARD_EMBEDDED and (gaps := confinement.gaps(plan)):
        warn(confinement.problem(plan) or f"{unenforced(gaps)} `wavecard doctor` says why.")


def refuse_unenforced(plan: Plan) -> None:
    from workers.attempts import confinement

    if settings.WAVECARD_EMBEDDED and (problem := confinement.problem(plan)):
        raise Refused(problem)


def warn_of_system(sandboxed: bool, *, any_plan: bool = False) -> None:
    """Warns if there is no sandbox. With `any_plan`, also if a strict one would have gaps."""
    from workers.processes import support

    if settings.WAVECARD_SANDBOX == "off":
        return
    if not sandboxed:
        warn("this system has no sandbox, so agents can read and write whatever you can.")
    if any_plan and (gaps := support.support().gaps):
        refused = " Such a plan is refused." * (settings.WAVECARD_SANDBOX == "require")
        warn(f"even with `sandbox: strict`, agents here can {'; '.join(gaps)}.{refused}")
