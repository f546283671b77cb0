"""Turns a stored plan back into text that a person can read and edit."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, walk_tree

from coordination.plans.spec import Plan

PRIVATE: dict[str, Any] = {"notify": True, "env": True, "agents": {"__all__": {"env", "args", "base_url"}}}


def as_yaml(plan: Plan, *, private: bool = True) -> str:
    """Returns YAML that reads back as this plan. Without `private`, it lacks what may hold a secret."""
    data = plan.model_dump(mode="json", exclude_defaults=True, exclude=None if private else PRIVATE)
    if plan.sample.tolerance:  # with that, `max` has another default
        data["sample"]["max"] = plan.sample.max
    if data.get("sandbox") == {}:
        data["sandbox"] = "strict"
    for step in data["steps"]:
        if "each" in step:  # it is stored as a list, to keep its order
            step["each"] = {name: values for variable in step["each"] for name, values in variable.items()}
    return dump(data)


def dump(data: object) -> str:
    yaml, stream = YAML(), io.StringIO()
    walk_tree(data, {"\x85": DoubleQuotedScalarString})  # in any other style, it would read back as a space
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump(data, stream)
    return stream.getvalue()
