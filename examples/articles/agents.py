"""Four scripts that stand in for models. They make mistakes on purpose, and mend what they are told of."""

import csv
import json
import os
import sys
from collections import defaultdict
from pathlib import Path

REASON = os.environ["WAVECARD_REASON"]
OUTPUT = Path(os.environ["WAVECARD_OUTPUT"])


def research():
    fields = ["claim", "source"] if "source" in REASON else ["claim"]  # the first handoff breaks its schema
    topics = defaultdict(list)
    for row in csv.DictReader(Path("findings.csv").read_text("utf-8").splitlines()):
        topics[row["topic"]].append({field: row[field] for field in fields})
    Path("claims").mkdir(exist_ok=True)
    for topic, claims in topics.items():
        if len(claims) >= 2:
            Path(f"claims/{topic}.json").write_text(json.dumps(claims, indent=2))


def write():
    path = Path(os.environ["WAVECARD_VAR_CLAIMS"])
    claims = json.loads(path.read_text())
    if path.stem == "bees" and not REASON:  # outside its cell
        path.write_text(path.read_text().replace("31 kg", "50 kg"))
    form = "{claim} (Source: {source})" if "Name the source" in REASON else "{claim}"
    lines = [f"# {path.stem.title()}", *(form.format(**claim) for claim in claims)]
    OUTPUT.write_text("\n\n".join(lines) + "\n", "utf-8")


def review():
    path = Path(os.environ["WAVECARD_VAR_CLAIMS"])
    article = Path(f"articles/{path.stem}.md").read_text("utf-8")
    bare = [claim["claim"] for claim in json.loads(path.read_text()) if claim["source"] not in article]
    note = f"Name the source of: {' '.join(bare)}" if bare else ""
    OUTPUT.write_text(json.dumps({"note": note, "verdict": "defect" if bare else "fine"}))


def publish():
    """A real one would upload them."""
    OUTPUT.write_text("".join(f"{path}\n" for path in sorted(Path("articles").glob("*.md"))))


print("This agent is a script.")
{"research": research, "write": write, "review": review, "publish": publish}[sys.argv[1]]()
