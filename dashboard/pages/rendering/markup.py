"""Renders Markdown and highlights code, in isolation: a crafted 48 KB can keep a parser busy for minutes."""

from pathlib import PurePosixPath
from typing import Literal

from coordination.isolation import GaveUp, isolated

SECONDS = 1.5  # of processor time, for one text
LARGEST = 600_000  # characters of HTML


def html(kind: Literal["markdown", "code"], text: str, path: str) -> str | None:
    """Returns the text as HTML, or None if it has no lexer, or takes too much time or space."""
    try:
        made = (
            isolated(SECONDS, _markdown, text) if kind == "markdown" else isolated(SECONDS, _code, text, path)
        )
    except (GaveUp, RecursionError, MemoryError, ValueError):
        return None
    return made if made is None or len(made) <= LARGEST else None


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
