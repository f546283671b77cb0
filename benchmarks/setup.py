"""How soon an attempt starts when its set-up keeps 30,000 files."""

import statistics
from collections.abc import Iterator

from benchmarks.rig import rig
from tests.support.plans import step

# 1,000 packages of 30 files, in 4,000 folders.
INSTALL = """
from pathlib import Path
for number in range(30_000):
    path = Path(f"node_modules/{number // 30}/{number % 3}/{number}.js")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("module.exports = {};\\n" * 100)
"""
AGENT = 'date +%s.%N >> "$OUT/started"; echo changed > node_modules/0/0/0.js; echo ok > "$WAVECARD_OUTPUT"'


def measure_starts() -> Iterator[tuple[str, str]]:
    """Times each attempt from its claim to its agent's first command."""
    keys = {"setup": {"run": "python3 install.py", "keep": "node_modules"}, "slots": 1}
    with rig() as fresh:
        for name in ("first", "second"):
            fresh.plan([step("a", 21)], {"install.py": INSTALL}, AGENT, name=name, **keys)
            fresh.run()
        waits = [float(at) - span[0] for at, span in zip(fresh.lines("started"), fresh.spans(), strict=True)]
    usual = sorted([*waits[1:21], *waits[22:]])
    median, longest = statistics.median(usual) * 1000, usual[-1] * 1000
    yield "From a claim to its agent, with 30,000 kept files", f"{median:.0f} ms; at most {longest:.0f} ms"
    yield "The same for the first attempt of a later run", f"{waits[21] * 1000:.0f} ms"
    yield "The same for the very first, with the set-up and the slot's copy", f"{waits[0]:.1f} s"
