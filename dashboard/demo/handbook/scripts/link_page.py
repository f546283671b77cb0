"""Wave 2: adds links to the page that wave 1 wrote."""

import os
import re
from pathlib import Path

from order import MODULE, OUTPUT, hand_in, quoted_note, topics


def main() -> None:
    topic = os.environ["WAVECARD_VAR_MODULE_TOPIC"]
    others = {name: its_topic for name, its_topic in topics().items() if name != MODULE}
    source = Path("stdlib", f"{MODULE}.py").read_text(encoding="utf-8", errors="replace")
    lists = {
        "Imports": imports(source) & others.keys(),
        topic: {name for name in others if others[name] == topic},
    }
    lines = [f"- **{title}:** {links(names)}" for title, names in lists.items() if names]
    body, rule, footer = OUTPUT.read_text(encoding="utf-8").strip().rpartition("\n\n---\n\n")
    if not rule:  # the page was not written by write_page.py
        body, footer = footer, ""
    hand_in([body, "## See also", "\n".join(lines), *quoted_note(), rule.strip(), footer])


def imports(source: str) -> set[str]:
    statements = re.findall(r"^(?:import ([\w., ]+)|from (\w+)[\w.]* import )", source, re.MULTILINE)
    return {name for plain, parent in statements for name in re.findall(r"(?:^|, *)(\w+)", plain or parent)}


def links(names: set[str]) -> str:
    return ", ".join(f"[{name}]({name}.md)" for name in sorted(names))


main()
