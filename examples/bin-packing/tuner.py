"""A script that stands in for a model. Each lane has one idea, and tries it with other numbers."""

import os
import subprocess
from pathlib import Path

IDEAS = {
    "1": ("leave a gap near {n}", "-abs(room - item - {n})"),
    "2": ("fit tightly, but shun gaps under {n}", "item - room - 100 * (2 < room - item < {n})"),
    "3": ("fill a bin to within {n}, or else spread out", "1000 - room if room - item <= {n} else room"),
    "4": ("leave a multiple of {n}", "-((room - item) % {n})"),
}


def tool(*arguments):
    subprocess.run(["wavecard", "tool", *arguments], check=True)


print("This agent is a script.", flush=True)
idea, formula = IDEAS[os.environ["WAVECARD_VAR_LANE"]]
number, reason = 4 * int(os.environ["WAVECARD_ATTEMPT"]), os.environ["WAVECARD_REASON"]
if "Your last evaluation scored" in reason:
    tool("note", f"I tried to {idea.format(n=number - 4)}.")
if "consolidate" in reason:
    tool("skill", "packing", reason.partition("New notes:")[2].strip() or "Nothing new.")
tool("progress", idea.format(n=number))
Path("heuristic.py").write_text(f"def priority(item, room):\n    return {formula.format(n=number)}\n")
