"""The `wavecard` command. An agent's tool calls are sent on before anything heavy is imported."""

import gc
import os
import sys


def main() -> None:
    match sys.argv[1:]:
        case ["tool", *arguments]:
            from workers.tools import client

            sys.exit(client.main(arguments))
        case ["mcp"]:
            from workers.tools import mcp

            sys.exit(mcp.main())
        case ["check-draft", name]:  # the check that `wavecard plan` gives its order
            from dashboard.onboarding import validation

            sys.exit(validation.main(name))
        case _:
            sys.exit(_run())


def _run() -> int:
    """Runs a command, and returns its exit code.

    An error becomes one clear message. WAVECARD_DEBUG brings back the traceback.
    """
    gc.set_threshold(50_000)  # with the default, collecting takes a fifth of a large submit

    import django
    from django.conf import settings
    from django.db import DatabaseError, InterfaceError, connections

    from coordination.errors import Refused
    from dashboard import environment
    from dashboard.cli.terminal import complain

    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"  # the user's shell may name their own
    environment.only_looking = sys.argv[1:2] == ["doctor"]
    try:
        django.setup()
        from dashboard.cli.app import app

        gc.freeze()  # or leaving spends a tenth of a second on looking for garbage among the modules
        app(prog_name="wavecard")
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("WAVECARD_DEBUG"):
            raise
        if isinstance(error, Refused):
            complain(error.with_cli_hint())
            return error.exit_code
        if isinstance(error, DatabaseError | InterfaceError):
            complain(f"The database failed: {error}")
        elif isinstance(error, OSError):
            complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        else:
            complain(f"Wavecard failed: {error!r}. Set WAVECARD_DEBUG=1 to see where.")
        return 1
    finally:
        if settings.configured:
            connections.close_all()  # so that SQLite leaves one whole file, with no log beside it
    return 0
