"""Renders Markdown and highlights code, in a small process of its own.

A crafted 48 KB can keep a parser busy for minutes, inside one regular expression that no other thread can
interrupt. In the dashboard's process that would stall every page, and an embedded worker's leases.
"""

import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Literal, NoReturn

SECONDS = 1.5  # of processor time, for one text
LARGEST = 600_000  # characters of HTML

_turn = threading.Lock()


def html(kind: Literal["markdown", "code"], text: str, path: str) -> str | None:
    """Returns the text as HTML, or None if it has no lexer, or takes too much time or space."""
    with _turn:
        if _process().poll() is not None:
            _process.cache_clear()
        process = _process()
        assert process.stdin
        assert process.stdout
        with suppress(OSError, ValueError):  # it has died, and the next call starts another
            print(json.dumps([kind, text, path]), file=process.stdin, flush=True)
            made: str | None = json.loads(process.stdout.readline())
            return made
    return None


@cache
def _process() -> subprocess.Popen[str]:
    """Starts the rendering process. It ends when its input does, however this process ends."""
    pipe = subprocess.PIPE
    argv = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True, start_new_session=True)


def _serve() -> None:
    signal.signal(signal.SIGPROF, _give_up)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for line in sys.stdin:
        kind, text, path = json.loads(line)
        try:
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            made = _markdown(text) if kind == "markdown" else _code(text, path)
            signal.setitimer(signal.ITIMER_PROF, 0)
        except TimeoutError:
            made = None
        print(json.dumps(made if made is None or len(made) <= LARGEST else None), flush=True)


def _give_up(*_: object) -> NoReturn:
    raise TimeoutError


def _markdown(text: str) -> str:
    import nh3
    from markdown_it import MarkdownIt

    # Raw HTML stays text. So does an image, since loading one would tell its host who is reading.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
    return nh3.clean(
        parser.render(text),
        attributes={"a": {"href", "title"}, "ol": {"start"}},
        attribute_filter=_only_outward,
        link_rel="noopener noreferrer nofollow",
    )


def _only_outward(tag: str, attribute: str, value: str) -> str | None:
    """Drops a link that is not to the web or to mail. A relative one would point into the dashboard."""
    return None if attribute == "href" and not value.startswith(("http://", "https://", "mailto:")) else value


def _code(text: str, path: str) -> str | None:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(PurePosixPath(path).name)
    return highlight(text, lexer(stripnl=False), HtmlFormatter(nowrap=True)) if lexer else None


if __name__ == "__main__":
    _serve()
