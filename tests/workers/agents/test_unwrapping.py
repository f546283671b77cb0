import pytest

from coordination.errors import Refused
from workers import agents
from workers.agents.model.unwrapping import unwrap

PAGE = "---\ntitle: A\n---\n\n# A\n\n```sh\nls\n```\n\nDone.\n"
CODE = 'def f():\n    """Run:\n\n    ```python\n    f()\n    ```\n    """\n'


@pytest.mark.parametrize(
    ("kind", "reply", "work"),
    [
        ("txt", "\n```\na\n```\n", "a\n"),
        ("md", "```markdown\nA\n```\nls\n```\n```", "A\n```\nls\n```\n"),
        ("md", "```\nA\n```sh\nls\n```\n```", "A\n```sh\nls\n```\n"),
        ("md", "````\n```\na\n```\n````", "```\na\n```\n"),
        ("md", f"```yaml\n{PAGE}```", PAGE),
        ("csv", "```csv\r\na,b\r\n\r\n```\r\n", "a,b\r\n\r\n"),
        ("md", f"<think>\nHm.\n</think>\n\n{PAGE}", PAGE),
        ("md", f"<think>It says `</think>`, and\n```\n</think>\n\n{PAGE}", PAGE),
        ("md", "<think>Hm.</think>Use <think> and </think> here.", "Use <think> and </think> here."),
        ("py", "<thinking>Hm.</thinking>\n\n    x = 1\n", "    x = 1\n"),
        ("md", f"The user wants a page.\n</think>\n\n{PAGE}", PAGE),
        ("md", f"So, a page.</think>\n```md\n{PAGE}```", PAGE),
        ("json", 'So, an object.</think>{"a": 1}', '{"a": 1}'),
        ("md", f"Sure! Here is the page:\n\n```markdown\n{PAGE}```\n\nLet me know if you need more.", PAGE),
        ("md", f"Voici la traduction :\n```\n{PAGE}```", PAGE),
        ("md", f"```markdown\n{PAGE}```\nI hope this helps!", PAGE),
        ("py", f"Die Funktion:\n```python\n{CODE}```\n- It is short\n- It works", CODE),
        ("md", f"Here's the new one:\n\n```\n{PAGE}```", PAGE),
        ("csv", "**out.csv**\n```csv\na,b\n```", "a,b\n"),
        ("py", "## File: src/main.py\n\n```python\nx = 1\n```", "x = 1\n"),
        ("sql", "Here's the query\n```sql\nSELECT 1;\n```", "SELECT 1;\n"),
        ("json", "**Result**\n```json\n[1]\n```", "[1]\n"),
        ("json", 'The record follows.\n```\n{"a": 1}\n```', '{"a": 1}\n'),
        ("md", "````\nA\n</think>\nB\n````", "A\n</think>\nB\n"),
    ],
)
def test_the_work_is_taken_out(kind, reply, work):
    assert unwrap(reply, kind) == work


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("md", PAGE),
        ("md", "\n\n  Indented.  "),
        ("md", "Models put <think> and </think> around reasoning."),
        ("md", "It ends in `</think>`, and then:\n\n```\n</think>\n```\n"),
        ("md", "# Tags\n\n<think>\nAn example.\n</think>\n\nMore."),
        ("md", "```sh\na\n```\nthen\n```sh\nb\n```"),
        ("md", "```python\nprint(1)\n```\n"),
        ("md", "Here is the command:\n\n```sh\nls\n```\n"),
        ("md", "# Syntax\n\nWrite this:\n\n```markdown\n# A\n```\n"),
        ("md", "Run it like this:\n\n```\nls\n```\n\nIt lists the files.\n"),
        ("md", "It starts with <think> and\nends with </think>\nas here."),
        ("md", "An example:\n\n<think> Hm.\n</think>\n\nMore."),
        ("md", "# Steps\n\n1. ```sh\n   ls\n   ```\n"),
        ("txt", "Text\n```\na\n```"),
        ("py", CODE),
        ("py", 'r = re.compile("<think>.*?</think>\\n")\nr.split("</think>")\n'),
        ("py", '"""Run:\n\n```python\nf()\n```\n"""\n'),
        ("py", 'def f():\n    return """Use:\n```python\nf()\n```\n"""\n'),
        ("yaml", "help:\n  ```\n  ls\n  ```\n"),
        ("json", '{"a": "x</think>y"}'),
    ],
)
def test_the_work_itself_is_never_altered(kind, reply):
    assert unwrap(reply, kind) == reply


@pytest.mark.parametrize(
    "page",
    [
        "A\n</think>\nB\n",
        "<think>\nA\n</think>\nB\n",
        "# A\n\n```sh\nls\n",
        "Here is the output:\n```\nok\n```\n",
    ],
)
def test_tags_and_fences_that_the_input_has_too_are_kept(page):
    assert unwrap(page, "md", given=page) == page


@pytest.mark.parametrize(
    ("kind", "reply", "reason"),
    [
        ("md", "<think>\nHm, so", "never ends"),
        ("md", "<think>Hm.</think>\n", "no work"),
        ("md", "```\n```", "no work"),
        ("md", "<think>Hm.</think>\n<think>So.</think>\nA", "where the reasoning ends"),
        ("py", "## Solution\n\n```python\nx = 1\n```", "part of the file"),
        ("json", '```json {"a": 1} ```', "part of the file"),
        ("csv", "a,b</think>c,d", "are reasoning"),
        ("md", "# Tags\n\nThe last is\n\n</think>\n\nMore.", "are reasoning"),
        ("md", "Here is the prompt:\n\n```\nok\n```\n\nRestart it.", "part of the file"),
        ("md", f"Sure! I did this:\n\n## Changes\n\n```markdown\n{PAGE}```", "part of the file"),
        ("md", "```", "never closed"),
        ("md", f"```markdown\n{PAGE}", "never closed"),
        ("md", "```markdown\n# A\n```sh\nls\n```", "never closed"),
        ("md", f"{PAGE}```\n", "never closed"),
        ("json", '```json\n{"a": 1}', "never closed"),
        ("py", "Here is the code:\n```python\nx = 1\n", "never closed"),
        ("py", "First:\n```python\nx = 1\n```\nRun it:\n```sh\npython a.py\n```", "several code blocks"),
        ("md", "Write this:\n```markdown\n# A\n```", "part of the file"),
        ("md", "Sure, here it is:\n```\n# A\n```\n## Changes\n- One", "part of the file"),
    ],
)
def test_a_reply_that_is_not_clear_fails_with_a_reason(kind, reply, reason):
    with pytest.raises(Refused, match=reason):
        unwrap(reply, kind)


def test_the_sdk_cuts_no_words_out_of_a_reply(talk):
    page = "Models put <think> and </think> around reasoning.\n"
    assignment, _ = talk(lambda request: f"<think>\nHm.\n</think>\n\n{page}", tools=[])
    assert agents.run(assignment) is None
    assert (assignment.bench / "out.txt").read_text() == page
