"""Wave 3: writes the table of contents, from whichever pages were approved."""

import sys
from pathlib import Path

from order import hand_in, quoted_note, topics


def main() -> None:
    pages = {name: path for name in topics() if (path := Path("handbook", f"{name}.md")).exists()}
    skipped = sorted(topics().keys() - pages.keys())
    rows: dict[str, list[str]] = {}
    for name, topic in topics().items():
        if name in pages:
            summary = unlink(pages[name], skipped).split("\n\n")[1]
            rows.setdefault(topic, []).append(f"| [{name}]({name}.md) | {summary.split('. ')[0]} |")

    tables = [
        "\n".join([f"## {topic}\n", "| Module | Summary |", "|---|---|", *rows[topic]]) for topic in rows
    ]
    hand_in(
        [
            f"# A handbook of Python {sys.version_info.major}.{sys.version_info.minor}",
            f"{len(pages)} modules of the standard library, written up by scripts from their docstrings.",
            *quoted_note(),
            *tables,
            f"Left out: {', '.join(skipped)}." if skipped else "",
        ]
    )


def unlink(page: Path, skipped: list[str]) -> str:
    text = page.read_text(encoding="utf-8")
    for name in skipped:
        text = text.replace(f"[{name}]({name}.md)", name)
    page.write_text(text, encoding="utf-8")
    return text


main()
