"""The keys of a strict sandbox."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator

from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.rules.hosts import Host
from coordination.rules.text import some

REFUSED = "The sandbox refused"


def _host(text: str) -> str:
    Host.parse(text)
    return text


Hosts = Annotated[list[Annotated[v.Text, AfterValidator(_host)]], v.one_or_more, v.texts_schema]


class SandboxSpec(Spec):
    """A strict sandbox, with what it lets agents and checks reach beyond their own."""

    read: v.FilledTexts = []
    """Files and folders that they may read."""
    hosts: Hosts = []
    """Hosts that they may reach, such as example.com, *.example.com or localhost:5432."""

    def refusal(self, refused: Sequence[str]) -> str:
        """Returns a sentence that names the refused hosts, and the plan's line that would allow them."""
        read = f"read: {flow(self.read)}, " if self.read else ""
        return refusal(refused, f"in the plan: sandbox: {{{read}hosts: {flow([*self.hosts, *refused])}}}")


def refusal(refused: Sequence[str], where: str) -> str:
    them = "them" if len(refused) > 1 else "it"
    return f"{REFUSED} {some(refused)}. To allow {them}, write {where}" if refused else ""


def flow(texts: Iterable[str]) -> str:
    """Returns a YAML list on one line."""
    plain = re.compile(r"[a-z][\w-]*\.[\w.-]+").fullmatch
    entries = (text if plain(text) else json.dumps(text, ensure_ascii=False) for text in dict.fromkeys(texts))
    return f"[{', '.join(entries)}]"


def unenforced(gaps: Sequence[str]) -> str:
    """Returns a sentence on what a system leaves open of a strict sandbox, or ""."""
    return f"The strict sandbox is not fully enforced: agents can {'; '.join(gaps)}." if gaps else ""
