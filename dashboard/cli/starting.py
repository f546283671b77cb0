"""The commands of a newcomer's first ten minutes."""

from itertools import chain, count

from django.conf import settings
from typer import Exit

from coordination.models import Job
from dashboard.cli import running
from dashboard.cli.options import NoBrowser, Port, UntilIdle
from dashboard.cli.terminal import say


def demo(port: Port = None, no_browser: NoBrowser = False, until_idle: UntilIdle = False) -> None:
    """Run a bundled job, and open the dashboard. It needs no key."""
    from dashboard.demo import NAME, lay_out

    demos = (settings.WAVECARD_HOME / "demo").resolve()
    going = Job.objects.filter(origin__startswith=f"{demos}/", finished_at=None, cancelled=False).last()
    name = going.name if going else _free_name(NAME)
    path = lay_out(demos / name)
    say(
        f"{'Resuming the' if going else 'The'} demo: scripts, standing in for AI agents, write a handbook of "
        "your Python's standard library.\n"
        "It needs no key and costs nothing. Open the dashboard, and answer the card of each wave.\n"
        f"Its plan, with the scripts beside it: {path}\n"
    )
    job = running.submitted(running.prepared(path, name), agreed=False, keep=[])
    raise Exit(running.attend(job, port, until_idle=until_idle, browser=not no_browser, stay=not until_idle))


def _free_name(stem: str) -> str:
    taken = set(Job.objects.filter(name__startswith=stem).values_list("name", flat=True))
    return next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if name not in taken)
