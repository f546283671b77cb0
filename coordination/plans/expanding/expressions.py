"""The Jinja sandbox for what stands between {{ and }}.

Jinja's own keeps an expression away from Python. This one also bounds its time and memory: an expression
is short and has no loops, and whatever can multiply a value's size is measured before it runs.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.filters import do_wordcount
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from coordination.plans.expanding.file_names import file_name
from coordination.plans.expanding.nested import Fraction, Nested, opened
from coordination.plans.spec.values import fold
from coordination.rules import limits
from coordination.rules.text import quote, some, suggest
from coordination.rules.word_counts import count_words, is_unspaced

VALUE_SIZE = 2 * limits.MB
WORK = 256 * limits.MB  # characters into and out of operations, over a whole plan
WIDTH = 1000
FILTERS = (
    "abs capitalize count d default first float format int join last length list lower replace reverse "
    "round sort string title trim truncate upper urlencode"
)
OF_MEMBERS = ("count", "first", "join", "last", "length", "list", "reverse", "sort")  # of a list or an object
METHODS = (
    "capitalize casefold count endswith find join ljust lower lstrip partition removeprefix removesuffix "
    "replace rjust rpartition rsplit rstrip split splitlines startswith strip title upper zfill"
)
TOO_LARGE = "the value would be too large"


def column(row: dict[str, Any], name: str, missing: str = "the row has no column") -> Any:
    """Returns a row's value in a column, whatever its case and spacing, or an Undefined with a hint."""
    if name in row:
        return opened(row[name])
    wanted = fold(name)
    for other, value in row.items():
        if fold(other) == wanted:
            return opened(value)
    hint = suggest(name, row) or f" It has {some(map(repr, row), 20)}."
    return StrictUndefined(f"{missing} {quote(name)}.{hint}")


def to_json(value: object) -> str:
    if isinstance(value, Nested | Fraction):
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_member_json, value))}]"
    if isinstance(value, dict):  # a row's number in a task would redo the order when the sheet is sorted
        value = {name: text for name, text in value.items() if name != "_key"}
    return json.dumps(value, ensure_ascii=False, default=_refuse)


def _member_json(value: object) -> str:
    return (
        json.dumps(value, ensure_ascii=False, default=_refuse) if isinstance(value, dict) else to_json(value)
    )


def word_count(value: object) -> int:
    """Counts as the `words` check does in a script without spaces, and as Jinja does in any other."""
    text = str(value)
    return count_words(text) if is_unspaced(text) else do_wordcount(text)


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**", "%", "+"])

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False)
        self.work = 0
        self.globals.clear()
        allowed = {name: self.filters[name] for name in FILTERS.split()}
        allowed |= {"tojson": to_json, "wordcount": word_count, "filename": file_name}
        self.filters = {name: self._metered(name, function) for name, function in allowed.items()}

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return column(obj, attribute)
        if isinstance(obj, Nested) and isinstance(obj.value, dict):
            found = column(obj.value, attribute, "the object has no key")
            if not isinstance(found, Undefined) or attribute not in METHODS.split():
                return found
        if isinstance(obj, Undefined):
            _refuse(obj)
        if isinstance(obj, str) and attribute in METHODS.split():
            return getattr(str(obj), attribute)
        return self.undefined(f"this value has no {quote(attribute)}.{suggest(attribute, METHODS.split())}")

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):
            return opened(obj[argument]) if argument in obj else column(obj, str(argument))
        if isinstance(obj, Nested) and isinstance(obj.value, dict):
            return column(obj.value, str(argument), "the object has no key")
        if isinstance(obj, Nested) and isinstance(argument, int):
            return super().getitem(obj.members(), argument)
        return self.getattr(obj, argument) if isinstance(argument, str) else super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, Undefined) or not callable(function):
            _refuse(function)
        if function.__name__ == "join":
            args = tuple(
                list(map(str, each.members())) if isinstance(each, Nested) else each for each in args
            )
        operands = [function.__self__, *args, *kwargs.values()]
        if function.__name__ == "join":
            operands.reverse()  # as for the filter: the items, then the separator
        return self._run(function.__name__, operands, lambda: function(*args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        name = "format" if operator == "%" and isinstance(left, str) else operator
        return self._run(name, [left, right], lambda: self.binop_table[operator](left, right))

    def _metered(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps a filter so that it runs within the limits."""
        first = 1 if hasattr(function, "jinja_pass_arg") else 0  # Jinja's own argument comes first

        @wraps(function)
        def metered(*args: Any, **kwargs: Any) -> Any:
            if kwargs and name in ("replace", "join"):
                raise ValueError(f"give the arguments of {name} without their names")
            if isinstance(value := args[first], Nested) and name not in ("tojson", "default", "d"):
                args = (
                    *args[:first],
                    value.members() if name in OF_MEMBERS else str(value),
                    *args[first + 1 :],
                )
            return self._run(name, [*args[first:], *kwargs.values()], lambda: function(*args, **kwargs))

        return metered

    def _run(self, name: str, operands: list[Any], operation: Callable[[], Any]) -> Any:
        """Runs an operation, and refuses it if its result or the plan's total work is too large."""
        if _too_large(name, *operands):
            raise ValueError(TOO_LARGE)
        result = operation()
        if isinstance(result, Iterator):
            result = list(result)
        if (size := _size(result)) > VALUE_SIZE or (isinstance(result, int) and result.bit_length() > WIDTH):
            raise ValueError(TOO_LARGE)
        self.work += size + sum(map(_size, operands))
        if self.work > WORK:
            raise ValueError("the plan's expressions handle too much text")
        return result


def _too_large(name: str, value: Any, *arguments: Any) -> bool:
    """Predicts whether an operation's result would be too large, without running it."""
    numbers = [abs(number) for number in arguments if isinstance(number, int | float)]
    match name:
        case "**":
            return max(numbers, default=0) > WIDTH or (isinstance(value, int) and value.bit_length() > 64)
        case "*":
            pairs = [(value, arguments[0]), (arguments[0], value)]
            return any(isinstance(times, int) and _size(text) * times > VALUE_SIZE for text, times in pairs)
        case "ljust" | "rjust" | "zfill" | "round":
            return max(numbers, default=0) > WIDTH
        case "replace":
            old, new = map(str, arguments[:2])
            return str(value).count(old) * len(new) > VALUE_SIZE
        case "join":
            return len(value) * sum(len(str(argument)) for argument in arguments) > VALUE_SIZE
        case "format":
            if re.search(r"(\d{4}|\*)", "".join(re.findall(r"[%)][-+ #.*\d]+", str(value)))):
                return True
            return str(value).count("%") * (_size(arguments) + WIDTH) > 4 * VALUE_SIZE
    return False


def _size(value: object) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return _size([*value, *value.values()])
    if isinstance(value, list | tuple):
        return sum(_size(item) + 16 for item in value)
    return 0


def _refuse(value: object) -> None:
    str(value)  # an undefined value raises its own cause here
    raise ValueError("this gives no text. Call a method with (), and nothing else")
