"""The published JSON Schema: `python -m coordination.plans.schema > docs/plan.schema.json`."""

import json

from pydantic.json_schema import GenerateJsonSchema

from coordination.plans.spec import Plan


class Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # it would only repeat the key


def plan_schema() -> str:
    schema = Plan.model_json_schema(schema_generator=Untitled)
    return json.dumps({"$schema": Untitled.schema_dialect, **schema}, indent=2)


if __name__ == "__main__":
    print(plan_schema())
