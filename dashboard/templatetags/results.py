from django import template

from dashboard.pages.results.charts import Bar
from dashboard.pages.results.selection import Selection, flag_title

register = template.Library()

register.filter("flag_title", flag_title)


@register.filter
def narrowed(selection: Selection, bar: Bar) -> str:
    """Returns the query that keeps only a bar's rows."""
    return selection.query(bar.filters)
