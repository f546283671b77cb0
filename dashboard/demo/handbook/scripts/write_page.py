"""Wave 1: turns a module's docstrings into a page. It parses the source, and never imports it."""

import ast
import re
from pathlib import Path

from order import BRIEF, MODULE, escaped, hand_in, note, quoted_note
from slips import slip

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def main() -> None:
    module = ast.parse(Path("stdlib", f"{MODULE}.py").read_bytes())
    names = documented(module.body)
    draft = page(module, names, methods=True)

    # The first draft says everything. Only a failed check makes this script cut it down.
    if complaint := re.search(r"words, and may have at most (\d+)", BRIEF):
        print(f"The last draft was too long, so I am cutting it to {complaint[1]} words.")
        for count in range(len(names), -1, -1):
            draft = page(module, names[:count], methods=False)
            if len(" ".join(draft).split()) <= int(complaint[1]):
                break
    hand_in(slip(MODULE, draft))


def page(module: ast.Module, names: list[Definition], *, methods: bool) -> list[str]:
    functions = [entry(node) for node in names if not isinstance(node, ast.ClassDef)]
    classes = [class_entry(node, methods) for node in names if isinstance(node, ast.ClassDef)]
    left_out = len(documented(module.body)) - len(names)
    summary = first_paragraph(module)
    return [
        f"# {MODULE}",
        summary or note() or "*No summary: the module has no docstring.*",
        *(quoted_note() if summary else []),
        *(["## Functions", "\n".join(functions)] if functions else []),
        *(["## Classes", "\n".join(classes)] if classes else []),
        f"The source has {left_out} more." if left_out else "",
        f"---\n\n*Written by a script, from the docstrings of `{MODULE}.py`.*",
    ]


def documented(body: list[ast.stmt]) -> list[Definition]:
    nodes = [node for node in body if isinstance(node, Definition) and not node.name.startswith("_")]
    return list({node.name: node for node in nodes if ast.get_docstring(node)}.values())


def class_entry(node: ast.ClassDef, methods: bool) -> str:
    members = documented(node.body) if methods else []
    return "\n".join([entry(node), *(f"  {entry(member)}" for member in members)])


def entry(node: Definition) -> str:
    sentence = re.split(r"(?<=[a-z)]{2}\.) (?=[A-Z])", first_paragraph(node))[0]
    return f"- **`{call(node)}`**: {sentence}"


def call(node: Definition) -> str:
    if isinstance(node, ast.ClassDef) or any("property" in ast.unparse(each) for each in node.decorator_list):
        return node.name
    arguments = re.sub(r"^(self|cls)\b(, /)?(, )?", "", ast.unparse(node.args))
    if len(arguments) > 50:
        arguments = ", ".join([*re.findall(r"(?:^|, )(\w+)", re.split(r"[=*]", arguments)[0])[:3], "…"])
    return f"{node.name}({arguments})"


def first_paragraph(node: ast.Module | Definition) -> str:
    paragraphs = (ast.get_docstring(node) or "").split("\n\n")
    prose = [each for each in paragraphs if not re.match(r"[\w.]+\(", each)]  # some start with a signature
    paragraph = (prose or paragraphs)[0]
    words = re.sub(r"^\s*[-=~]{3,}$", "", paragraph, flags=re.MULTILINE).split()
    return escaped(" ".join(words[:60])) + ("…" if len(words) > 60 else "")


main()
