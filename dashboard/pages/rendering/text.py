"""Renders Markdown, JSON and code as HTML that holds no script, no style and nothing that loads."""

import json

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from coordination.rules.text import storable
from dashboard.pages.rendering import markup

DEEPEST = 12  # levels of JSON


def markdown(text: str) -> SafeString | None:
    html = markup.html("markdown", text, "")
    return None if html is None else format_html('<div class="prose">{}</div>', mark_safe(html))


def code(text: str, path: str) -> SafeString:
    html = markup.html("code", text, path)
    return format_html('<pre class="code">\n{}</pre>', text if html is None else mark_safe(html))


class _Literal(str):
    """A number as it was written: 1.10 is not 1.1, and a long id keeps its digits."""


class _Pairs(list[tuple[str, object]]):
    """An object with every key that was written, repeated ones too."""


def fields(text: str) -> SafeString | None:
    """Renders JSON as nested lists of names and values.

    Returns None if it is not JSON, or too deep to read that way.
    """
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
        return format_html('<span class="value">{}</span>', storable(value))
    if not isinstance(value, _Literal):
        value = "{}" if isinstance(value, _Pairs) else json.dumps(value)
    return format_html('<code class="value">{}</code>', value)
