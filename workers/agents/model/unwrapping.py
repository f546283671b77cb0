"""Takes the work out of a model's reply, and alters none of it.

What is left is one unbroken stretch of the reply. Where it is not clear which, the reply is refused with a
reason that tells the next attempt what to do.
"""

import json
import re
from typing import NamedTuple

from coordination.errors import Refused
from coordination.screening import phrases

MARKDOWN = {"markdown", "md", "mdx", "qmd", "rmd"}
PROSE = {*MARKDOWN, "", "txt", "text", "plain", "plaintext", "rst", "adoc", "org"}
FENCE = re.compile(r"^( {0,3})(`{3,}+|~{3,}+)[ \t]*+([^`\s]*+)[^`\n]*+$\n?", re.MULTILINE)
OPENS = re.compile(r"\s*<think(?:ing)?>")
CLOSES = re.compile(r"</think(?:ing)?>")
MENTIONED = re.compile(r"""(?<=[ `"'(])</think(?:ing)?>(?!```)[ `"'.,;:)]""")
BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)+|[ \t]*")
MARKUP = re.compile(r"^(?:[#< \t]|---|\+\+\+)|\"\"\"|'''|[={}]", re.MULTILINE)
AGREES = re.compile(r"^(?:sure|certainly|of course|okay)\b")
PRESENTS = re.compile(r"(?:here(?:['’]s| is| are)|below is) (?:the|your)\b", re.IGNORECASE)  # so may a page
REMARK = 400  # characters
ADVICE = "Reply with only the file's contents. If all of this belongs in the file, put it in one ```` fence."
UNCLEAR = f"It is not clear whether the text around the code fence is part of the file. {ADVICE}"


class Block(NamedTuple):
    before: str
    language: str
    body: str
    after: str


def unwrap(reply: str, kind: str, given: str = "") -> str:
    """Returns the file that a reply holds.

    `kind` is the file's extension. `given` is the order's input, whose own tags and fences may come back.
    """
    text = _without_reasoning(reply, given)
    work = _unfenced(text, kind, given)
    ends_in_a_block = "\n```" in f"\n{work}" and work.rstrip().endswith("```")
    if ends_in_a_block and work == text and kind not in PROSE and "```" not in given:  # no code or data does
        raise Refused(UNCLEAR)
    if not work.strip():
        raise Refused("The reply holds no work, only reasoning or an empty code fence.")
    return work


def _without_reasoning(reply: str, given: str) -> str:
    """Drops reasoning from the start. A server whose template opens it sends only the closing tag."""
    ends, opened = _ends(reply), OPENS.match(reply)
    if opened and not ends:
        raise Refused(f"The reply opens with {opened[0].strip()}, and that reasoning never ends. {ADVICE}")
    if not ends or _is_json(reply):
        return reply
    head, tail = reply[: ends[0].start()], reply[ends[0].end() :]
    rest = tail[len((BLANK_LINES.match(tail) or [""])[0]) :]
    if opened:
        if _opens_a_line(given):
            return reply if len(ends) <= len(_ends(given)) else rest
        if OPENS.match(rest):
            raise Refused(f"It is not clear where the reasoning ends and the file begins. {ADVICE}")
        return rest
    if len(ends) <= len(_ends(given)) or _is_open(head):
        return reply
    ends_a_line = not tail.partition("\n")[0].strip() and not head.endswith(" ")
    if re.search(r"(?<!`)<think(?:ing)?>" if ends_a_line else "<think", head):
        return reply  # the work has both tags
    may_be_work = "<think" in head or head.lstrip().startswith(("#", "---"))
    if _is_json(rest) or (ends_a_line and not may_be_work):
        return rest
    raise Refused(f"It is not clear whether the words before {ends[0][0]} are reasoning. {ADVICE}")


def _ends(text: str) -> list[re.Match[str]]:
    """Returns the closing tags that are not merely mentioned in a sentence."""
    return [tag for tag in CLOSES.finditer(text) if not MENTIONED.match(text, tag.start())]


def _opens_a_line(text: str) -> bool:
    return bool(re.search(r"^<think(?:ing)?>", text, re.MULTILINE))


def _unfenced(reply: str, kind: str, given: str) -> str:
    """Drops a code fence around the work, and any remarks around that."""
    first = FENCE.search(reply)
    if not first:
        return reply
    before, language = reply[: first.start()].strip(), first[3].lower()
    # In Markdown, a block of code is part of the page. Models also label a page with front matter as YAML.
    is_code = kind in MARKDOWN and language not in PROSE and not reply.startswith("---", first.end())
    leads_in = before and (_is_remark(before) or (kind not in PROSE and _is_label(before, kind)))
    may_wrap = not before or kind == "json" or (leads_in and not first[1] and not is_code)
    block = _outer_block(reply, first) if may_wrap else None
    if block and not is_code and _wraps(block, kind, given):
        return block.body
    if not may_wrap and not is_code and not first[1] and _is_chat(before) and not _is_chat(given):
        raise Refused(UNCLEAR)
    # A page's last block may have taken the fence that seems to close the wrapping.
    lacks_one = language in MARKDOWN and not block and len(FENCE.findall(reply)) % 2
    is_open = _is_open(reply) or (may_wrap and lacks_one)
    if is_open and (may_wrap or kind in MARKDOWN) and not (before and _is_open(given)):
        raise Refused(f"The reply has a code fence that is never closed. {ADVICE}")
    is_announced = language in MARKDOWN or kind not in PROSE or _is_chat(before)
    if may_wrap and not block and not is_code and is_announced:
        raise Refused(f"The reply has several code blocks, and it is not clear which is the file. {ADVICE}")
    return reply


def _outer_block(reply: str, first: re.Match[str]) -> Block | None:
    """Returns the block from the first fence to the last, unless those belong to different blocks."""
    fences = [fence for fence in FENCE.finditer(reply, first.end()) if fence[2].startswith(first[2])]
    if not fences or fences[-1][3]:
        return None
    *inner, last = fences
    body, language = reply[first.end() : last.start()], first[3].lower()
    # Models nest blocks in a fence of the same length. A bare one closes the first, unless that is a page.
    if inner and (_is_open(body) or (not inner[0][3] and not inner[0][1] and language not in MARKDOWN)):
        return None
    return Block(reply[: first.start()].strip(), language, body, reply[last.end() :].strip())


def _wraps(block: Block, kind: str, given: str) -> bool:
    """Returns whether the block is the work, and not a part of it. Refuses one that could be either."""
    around = [text for text in (block.before, block.after) if text]
    if not around or kind not in PROSE:  # a sentence is no part of code or data
        return True
    if FENCE.search(given) and all(text in given for text in around):
        return False
    is_labelled = block.language in {kind, *MARKDOWN} - {""}
    is_presented = bool(PRESENTS.match(block.before))
    is_whole = is_labelled or block.body.startswith(("# ", "---"))
    is_chat = any(map(_is_chat, around)) or (is_presented and is_whole)
    if is_chat and all(map(_is_remark, around)) and (not block.before or _introduces(block.before)):
        return True
    if is_chat or is_labelled or (is_presented and not FENCE.search(given)):
        raise Refused(UNCLEAR)
    return False


def _is_open(text: str) -> bool:
    """Returns whether the text ends inside a code fence."""
    opening = ""
    for fence in FENCE.finditer(text):
        if not opening:
            opening = "" if fence[1] else fence[2]  # an indented one may close a block in a list
        elif fence[2].startswith(opening) and not fence[3]:
            opening = ""
    return bool(opening)


def _is_remark(text: str) -> bool:
    """Returns whether the text is a few plain sentences, and so neither code nor the top of a page."""
    is_plain = text[0].isalpha() and not MARKUP.search(text)
    return len(text) <= REMARK and is_plain and bool(re.search(r"[.:!?。：！]\W{0,3}\Z", text))


def _is_label(text: str, kind: str) -> bool:
    """Returns whether the text is one line that names or presents a file of this kind."""
    name = rf"[#*` ]*+(?:File: )?[\w./-]+\.{re.escape(kind)}[*`:]*"
    is_line = len(text) <= REMARK and "\n" not in text
    return is_line and bool(re.fullmatch(name, text) or PRESENTS.match(text))


def _is_chat(text: str) -> bool:
    """Returns whether the text speaks to the person who asked."""
    said = text[:REMARK].lower().replace("’", "'").strip("*_")
    return any(words.search(said) for words in (AGREES, phrases.OPENING, phrases.CLOSING))


def _introduces(text: str) -> bool:
    return _is_chat(text) or bool(PRESENTS.match(text)) or ("\n" not in text and text.endswith((":", "：")))


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), (dict, list))
    except (ValueError, RecursionError):
        return False
