"""The arguments that several commands take."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from coordination.cards.scope import NoteFor
from coordination.rules.decoding import NotText, decode
from coordination.rules.text import storable
from dashboard.cli.terminal import warn


def _decoded(text: str) -> str:
    """Returns an argument's text, also if the shell took it from a file in a legacy encoding."""
    if storable(text) == text:
        return text
    try:
        decoded = decode(os.fsencode(text), usual="cp1252")
    except NotText as error:
        raise BadParameter(f"{error} Give it as UTF-8.") from None
    warn(*filter(None, [decoded.doubt]))
    return decoded.text


JobName = Annotated[str, Argument(metavar="JOB", help="The job's name.", show_default=False)]
OrderId = Annotated[str, Argument(metavar="ORDER", help="The order's id.", show_default=False)]
Folder = Annotated[Path, Argument(metavar="DIR", show_default=False)]
PlanPath = Annotated[Path, Argument(metavar="PLAN", help="A YAML or JSON plan.", show_default=False)]

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Note = Annotated[
    str,
    Option(metavar="TEXT", callback=_decoded, help="It reaches the briefs of the orders that this starts."),
]
Message = Annotated[str, Argument(metavar="TEXT", callback=_decoded)]
Audience = Annotated[
    NoteFor | None, Option(help="Who gets the note: the orders that this runs, or all of their step.")
]
OtherAgent = Annotated[
    str | None, Option("--agent", metavar="NAME", help="Run them again with this one of the plan's agents.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what it would do.")]
Name = Annotated[str | None, Option(help="The job's name. Default: the plan's.")]
Yes = Annotated[bool, Option("--yes", help="Agree to redo the orders that have changed.")]
Keep = Annotated[
    list[str] | None, Option(metavar="STEP", help="Keep this step's results, although it changed.")
]
Port = Annotated[
    int | None, Option(min=0, max=65535, metavar="N", help="Default: 8400, or the next free one.")
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the sign-in link.")]
UntilIdle = Annotated[bool, Option("--until-idle", help="Return once nothing can move without a person.")]
