import re
from datetime import datetime, timedelta

from django import template
from django.http import QueryDict
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from coordination.models import Job, Order, User
from coordination.queries.kept_checks import written_plan
from coordination.results import left_out, sandbox
from coordination.rules import briefs, cells, text
from coordination.team import records
from dashboard.pages.builder.filling import fields_of
from dashboard.pages.builder.wording import in_form_words
from dashboard.pages.presenters import check_tests, marks, wording
from dashboard.pages.rendering import links
from dashboard.upload_folders import Folder

register = template.Library()

register.filter("counted", text.counted)
register.filter("dollars", text.dollars)
register.filter("exact", text.exact)
register.filter("trimmed", text.trimmed)
register.filter("pattern", cells.show)
register.filter("check", briefs.describe)
register.filter("duration", wording.duration)
register.filter("verb", wording.verb)
register.filter("past", wording.past)
register.filter("subject", wording.subject)
register.filter("short_title", wording.short_title)
register.filter("in_form_words", in_form_words)
register.filter("download", links.download)
register.filter("left_out", left_out.describe)
register.filter("left_out_of_item", left_out.of_item)
register.filter("sandbox_of_attempt", sandbox.of_attempt)
register.filter("sandbox_of_item", sandbox.of_item)
register.filter("check_tests", check_tests.check_tests)


@register.filter
def may(user: object, role: str) -> bool:
    return isinstance(user, User) and user.may(role)


@register.filter
def uploaded(job: Job) -> bool:
    return Folder.of(job) is not None


@register.filter
def form_fields(job: Job) -> QueryDict | None:
    """Returns the fields of the form for this job, or None if only the plan's editor can change it."""
    return fields_of(written_plan(job), same_files=True) if uploaded(job) else None


@register.filter
def mark(order: Order) -> str:
    return marks.mark(order.status, order.approved)


@register.filter
def pairs(mapping: dict[str, object]) -> list[tuple[str, object]]:
    """Returns a mapping's items. In a template, `.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def as_fields(data: dict[str, object]) -> list[tuple[str, str]]:
    return [(name, records.written(value)) for name, value in data.items()]


@register.filter
def sentence(text: str) -> SafeString:
    """Escapes text, and sets what stands in backticks as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]


@register.filter
def seconds(number: float | None) -> str:
    return "not known" if number is None else wording.duration(timedelta(seconds=number))


@register.filter
def first_sentence(text: str) -> str:
    first, stop, _ = text.partition(". ")
    return first + stop.strip()


@register.filter
def ago(moment: datetime) -> SafeString:
    """Renders a moment in UTC. The page's script turns it into "5 minutes ago", and keeps that true."""
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), f"{moment:%d %b, %H:%M} UTC")


@register.filter
def exactly(moment: datetime) -> SafeString:
    text = f"{moment:%d %b %Y, %H:%M:%S} UTC"
    return format_html('<time datetime="{}" data-exact>{}</time>', moment.isoformat(), text)
