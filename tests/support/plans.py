import json
from pathlib import Path


def write_plan(folder, steps, files=None, command='echo ok > "$WAVECARD_OUTPUT"', **keys):
    """A plan named `job` with one command agent, unless `keys` say otherwise. Steps get a default task."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    plan = {"name": "job", "agents": {"script": {"command": command}}, **keys}
    plan["steps"] = [{"task": f"Do {step['id']}.", **step} for step in steps]
    (folder / "plan.json").write_text(json.dumps(plan, indent=1))
    return folder / "plan.json"


def step(name, count=None, **keys):
    """A step that writes NAME.txt or, with a count, NAME/1.txt and so on."""
    if count is None:
        return {"id": name, "writes": [f"{name}.txt"], **keys}
    return {"id": name, "each": {"n": {"range": count}}, "writes": [name + "/{{ n }}.txt"], **keys}
