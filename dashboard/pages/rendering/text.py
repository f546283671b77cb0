"""Markdown, JSON and code, as HTML that holds no script, no style and nothing that loads."""

import json
from functools import cache
from pathlib import PurePosixPath

import nh3
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from coordination.rules.words import storable

LONGEST_LINE = 2000  # characters. Lexers can take very long over more.
DEEPEST = 12  # levels of JSON

# Raw HTML stays text. So does an image, since loading one would tell its host who is reading.
_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def markdown(text: str) -> SafeString:
    html = nh3.clean(
        _markdown.render(text),
        attributes={"a": {"href", "title"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        attribute_filter=_only_outward,
        link_rel="noopener noreferrer nofollow",
    )
    return format_html('<div class="prose">{}</div>', mark_safe(html))


def _only_outward(tag: str, attribute: str, value: str) -> str | None:
    """A relative link would point into the dashboard."""
    return None if attribute == "href" and not value.startswith(("http://", "https://", "mailto:")) else value


def code(text: str, path: str = "") -> SafeString:
    lexer = _lexer(PurePosixPath(path).suffix.lower()[:12])
    if lexer is None or max(map(len, text.split("\n"))) > LONGEST_LINE:
        return format_html('<pre class="code">\n{}</pre>', text)
    html = highlight(text, lexer, HtmlFormatter(nowrap=True))
    return format_html('<pre class="code">\n{}</pre>', mark_safe(html))


@cache
def _lexer(suffix: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(f"file{suffix}", stripnl=False) if suffix else None
    except ClassNotFound:
        return None


class _Literal(str):
    """A number as it was written: 1.10 is not 1.1, and a long id keeps its digits."""


class _Pairs(list[tuple[str, object]]):
    """An object with every key that was written, repeated ones too."""


def fields(text: str) -> SafeString | None:
    """JSON as nested lists of names and values. None if it is not JSON, or too deep to read that way."""
    try:
        value = json.loads(
            text, object_pairs_hook=_Pairs, parse_int=_Literal, parse_float=_Literal, parse_constant=_Literal
        )
        return _value(value, 0)
    except (ValueError, RecursionError):
        return None


def _value(value: object, depth: int) -> SafeString:
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, _Pairs) and value:
        pairs = ((storable(name), _value(each, depth + 1)) for name, each in value)
        return format_html(
            '<dl class="fields">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", pairs)
        )
    if isinstance(value, list) and value:
        entries = ((_value(each, depth + 1),) for each in value)
        return format_html('<ol class="values">{}</ol>', format_html_join("", "<li>{}</li>", entries))
    if isinstance(value, str) and value and not isinstance(value, _Literal):
        return format_html('<span class="value">{}</span>', escape(storable(value)))
    literal = (
        value if isinstance(value, _Literal) else "{}" if isinstance(value, _Pairs) else json.dumps(value)
    )
    return format_html('<code class="value">{}</code>', literal)
