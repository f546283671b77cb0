"""What every mapping in a plan has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from coordination.plans.errors import Mistake
from coordination.rules.text import quote, some, suggest


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,  # most commands import these classes and never validate a plan
    )

    def dump(self) -> dict[str, Any]:
        """Returns JSON data that `model_validate` reads back equal."""
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in keys:
                hint = suggest(str(key), keys) or f" The keys here are {some(keys, 20)}."
                raise Mistake(f"Unknown key {quote(str(key))}.{hint}", key)
        return {key: value for key, value in data.items() if value is not None}

    def given(self, names: list[str]) -> list[str]:
        """Returns the keys of those fields that differ from their defaults."""
        fields = type(self).model_fields
        return [fields[name].alias or name for name in names if getattr(self, name) != fields[name].default]

    def refuse(self, names: list[str], why: str) -> None:
        """Raises a Mistake if any of these fields was given."""
        for key in self.given(names):
            raise Mistake(f"{key} {why}.", key)

    def one_of(self, names: list[str], what: str) -> None:
        """Raises a Mistake unless exactly one of these fields was given."""
        if len(given := self.given(names)) != 1:
            found = f", and this has {' and '.join(given)}" if given else ""
            keys = ", ".join(name.rstrip("_") for name in names)
            raise Mistake(f"{what} has exactly one of {keys}{found}.")
