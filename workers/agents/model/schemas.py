"""Tells which JSON Schemas a provider can hold a reply to without changing what they mean."""

from typing import Any

NOTES = {"$schema", "$id", "$comment", "title", "description", "default", "examples", "deprecated"}
# A provider that drops one of these only allows more, and the checker still tests it.
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
BOUNDS |= {"minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"}
SHAPES = {"type", "enum", "const", "$ref", "anyOf"}
PARTS = {"$defs", "properties", "required", "additionalProperties", "items"}


def can_be_enforced(schema: object) -> bool:
    """Returns whether the schema describes an object, and names every key and type inside it.

    The SDKs close each object to other keys, so that a map could only be `{}`, and refuse an untyped value.
    """
    return isinstance(schema, dict) and schema.get("type") == "object" and _is_closed(schema)


def in_written_order(schema: dict[str, Any]) -> dict[str, Any]:
    """Returns a schema with its properties in the order of `required`, since a stored plan sorts its keys.

    A model answers in that order, which then is the order of a table's columns.
    """
    properties, required = schema.get("properties"), schema.get("required")
    if not (isinstance(properties, dict) and isinstance(required, list)):
        return schema
    return schema | {
        "properties": {name: properties[name] for name in required if name in properties} | properties
    }


def _is_closed(schema: object) -> bool:
    if not isinstance(schema, dict) or not schema.keys() & SHAPES:
        return False
    if schema.keys() - NOTES - BOUNDS - SHAPES - PARTS:
        return False
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    properties, definitions = schema.get("properties", {}), schema.get("$defs", {})
    required, variants = schema.get("required", []), schema.get("anyOf", [])
    if list(map(type, (properties, definitions, required, variants))) != [dict, dict, list, list]:
        return False  # the checker says what is wrong with it
    if "object" in types:
        is_open = schema.get("additionalProperties", False) is not False
        if is_open or variants or not properties or any(str(name) not in properties for name in required):
            return False
    items = [schema.get("items")] if "array" in types else []
    return all(map(_is_closed, [*properties.values(), *definitions.values(), *variants, *items]))
