"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coordination.cards.scope import NoteFor

JobName = Annotated[str, Argument(metavar="JOB", help="The job's name.", show_default=False)]
OrderId = Annotated[str, Argument(metavar="ORDER", help="The order's id.", show_default=False)]
Folder = Annotated[Path, Argument(metavar="DIR", show_default=False)]
PlanPath = Annotated[Path, Argument(metavar="PLAN", help="A YAML or JSON plan.", show_default=False)]

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Note = Annotated[str, Option(metavar="TEXT", help="It reaches the briefs of the orders that this starts.")]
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
