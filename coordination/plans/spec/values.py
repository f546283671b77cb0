"""The kinds of value in a plan. A plan file's scalars all arrive as text, and get their type here."""

import json
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from coordination.rules.text import quote

NAME_LENGTH = 100
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = re.compile(r"(\d+(?:\.\d+)?) *([smhd]) *")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
RESERVED = {"and", "else", "false", "if", "in", "is", "none", "not", "or", "self", "true"}


def check_text(text: str) -> str:
    if found := UNSTORABLE.search(text):
        what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
        raise ValueError(f"The text holds {what}, which cannot be stored.")
    return text


def check_name(name: str) -> str:
    """Returns the name of a job, a step or an agent, or raises ValueError.

    It may be in any script, but must be safe as one segment of a URL or of an order's id.
    """
    if not 0 < len(name) <= NAME_LENGTH or name[0] in ".-" or not all(map(_fits_a_name, name)):
        raise ValueError(
            f"{quote(name)} cannot be a name. Use up to {NAME_LENGTH} letters, digits, '_', and (not at "
            f"the start) '-' and '.', such as {name_from(name)!r}."
        )
    return name


def name_from(text: str) -> str:
    """Makes a valid name out of any text."""
    words = "".join(char if _fits_a_name(char) else " " for char in text).split()
    return "-".join(words).lstrip(".-")[:NAME_LENGTH] or "job"


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Normalises letter case and spacing, so that a column or a sheet is found whatever they are."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def variable_name(name: str, column: str | None = None) -> str:
    """Returns the environment variable for a value or a row's column, or "" if a part has no ASCII form."""
    slugs = [_slug(part) for part in (name, column) if part is not None]
    return "_".join(["WAVECARD_VAR", *slugs]) if all(slugs) else ""


def mount_variable(name: str) -> str:
    return f"WAVECARD_MOUNT_{name.upper()}"


def check_schema(schema: object) -> Any:
    """Checks a JSON Schema's form, and returns its validator class. Its patterns are checked at submit."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("This is not a JSON Schema: it must be an object, and its $schema a text.")
    kind: Any = validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema, format_checker=None)  # it would judge patterns by `re`
    except RecursionError:
        raise ValueError("This is not a JSON Schema: it is nested too deeply.") from None
    except SchemaError as error:
        raise ValueError(f"This is not a JSON Schema: at {error.json_path}, {error.message[:300]}.") from None
    return kind


def _slug(text: str) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return "_".join(re.findall(r"[A-Z0-9]+", plain.upper()))


def _fits_a_name(char: str) -> bool:
    return char in "-_." or unicodedata.category(char)[0] in "LMN"


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("This must not be empty.")
    return text


def _spelt(value: object) -> object:
    if isinstance(value, str):
        return check_text(value)
    return json.dumps(value) if isinstance(value, int | float) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float | dict) else value


def one_or_more_of(kind: Any) -> BeforeValidator:
    """Lets one value of this kind stand for a list of one, also in the plan's JSON Schema."""
    return BeforeValidator(_listed, json_schema_input_type=list[kind] | kind)


def _seconds(value: object) -> object:
    if not isinstance(value, str) or re.fullmatch(r"-?\d+(\.\d+)?", value):
        return value
    if len(value) > 40 or not value or DURATION.sub("", value):
        raise ValueError(f"{quote(value)} is not a length of time. Write it like 90s, 10m or 2h.")
    return sum(float(number) * SECONDS[unit] for number, unit in DURATION.findall(value))


def _share(value: object) -> float:
    text = str(value).strip()
    try:
        share = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except ArithmeticError:
        raise ValueError(f"{quote(text)} is not a share. Write it like 0.03 or 3%.") from None
    if share == 0:
        raise ValueError("No sample can show that nothing is bad. Give a share above 0, like 0.03 or 3%.")
    if not 0 < share < 1:
        raise ValueError(f"{quote(text)} is not a share between 0 and 1. Write 3 in 100 as 0.03 or 3%.")
    return share


def _env_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        # Not quoted: under `secrets`, it may be the secret itself.
        raise ValueError("An environment variable's name has only ASCII letters, digits and '_'.")
    if name.startswith("WAVECARD_"):
        raise ValueError(f"{name} cannot be used: names that start with WAVECARD_ are Wavecard's own.")
    return name


def _variable(name: str) -> str:
    if not name.isidentifier() or name.lower() in RESERVED:
        raise ValueError(f"{quote(name)} cannot name a variable. Use a word such as 'page' or 'first_name'.")
    return name


def _file_or_schema(value: object) -> object:
    if isinstance(value, str):
        return _filled(check_text(value))
    check_schema(value)
    check_json(value)
    return value


def check_json(value: object) -> None:
    pending = [value]
    while pending:
        match pending.pop():
            case dict(mapping):
                pending += [*mapping, *mapping.values()]
            case list(items):
                pending += items
            case str(text):
                check_text(text)
            case float(number) if number - number != 0:
                raise ValueError("JSON holds only finite numbers.")


SCALAR = {"type": ["string", "number", "boolean"]}

Text = Annotated[str, BeforeValidator(_spelt), WithJsonSchema(SCALAR)]
Filled = Annotated[Text, AfterValidator(_filled)]
Name = Annotated[Text, AfterValidator(check_name)]
EnvName = Annotated[Text, AfterValidator(_env_name)]
VariableName = Annotated[Text, AfterValidator(_variable)]

one_or_more = BeforeValidator(_listed)
texts_schema = WithJsonSchema({"anyOf": [SCALAR, {"type": "array", "items": SCALAR}]})
Texts = Annotated[list[Text], one_or_more, texts_schema]
FilledTexts = Annotated[list[Filled], one_or_more, texts_schema]
Names = Annotated[
    list[Name],
    one_or_more,
    texts_schema,
    PlainSerializer(lambda names: names[0] if len(names) == 1 else names),  # as version 0.1 stored one
]
EnvNames = Annotated[list[EnvName], one_or_more, texts_schema]

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
CountOrZero = Annotated[int, Field(ge=0, le=1_000_000_000)]
Slots = Annotated[int, Field(ge=1, le=10_000)]
Attempts = Annotated[int, Field(ge=1, le=1000)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000)]
Seconds = Annotated[
    float,
    Field(gt=0, le=30 * SECONDS["d"]),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["string", "number"], "examples": ["90s", "10m", "2h"]}),
]
Share = Annotated[
    float, BeforeValidator(_share), WithJsonSchema({"type": ["number", "string"], "examples": [0.03, "3%"]})
]
Schema = Annotated[str | dict[str, Any], BeforeValidator(_file_or_schema)]
