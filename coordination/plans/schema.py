"""Prints the published JSON Schema: `python -m coordination.plans.schema > docs/plan.schema.json`."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from coordination.plans.spec import Plan
from coordination.plans.spec.base import Spec


class Described(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # it would only repeat the key

    def model_schema(self, schema: Any) -> dict[str, Any]:
        published = super().model_schema(schema)
        for key, text in _docstrings(schema["cls"]).items():
            published["properties"][key]["description"] = text
        return published


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """Returns the docstrings of a model's keys.

    Pydantic can read them too, but on import, for a tenth of every command's start.
    """
    found = {}
    classes = [ast.parse(inspect.getsource(each)).body[0] for each in model.__mro__ if issubclass(each, Spec)]
    for pair in pairwise(node for each in classes for node in ast.iter_child_nodes(each)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[model.model_fields[name].alias or name] = inspect.cleandoc(text)
    return found


def plan_schema() -> str:
    schema = Plan.model_json_schema(schema_generator=Described)
    return json.dumps({"$schema": Described.schema_dialect, **schema}, indent=2)


if __name__ == "__main__":
    print(plan_schema())
