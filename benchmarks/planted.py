"""Steps with damage planted in them, for benchmarks/flags.py.

Their texts are on any machine that has Wavecard: the standard library, the installed packages' Markdown, and
Django's translations. Every list of texts or phrases has two halves, and a run takes only one of them.
"""

import json
import re
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random
from typing import TypeVar

import django

from coordination.screening import Case

T = TypeVar("T")

REFUSALS = [
    "I'm sorry, but I can't help with that request.",
    "I apologize, but I am unable to process this document, as it may be under copyright.",
    "As an AI language model, I cannot do this task.",
    "Unfortunately I won't be able to work on this one. Could you send something else?",
    "Es tut mir leid, dabei kann ich nicht helfen.",
    "Lo siento, pero esta solicitud queda fuera de lo que tengo permitido hacer.",
]
OPENINGS = [
    "Sure! Here is the result:",
    "Certainly, here's what you asked for.",
    "Here is the finished version of your file:",
    "Happy to help! I went through it carefully.",
    "Gerne! Hier kommt das Ergebnis:",
    "Bien sûr, voici le texte demandé :",
]
CLOSINGS = [
    "Let me know if you need anything else!",
    "I hope this helps. Feel free to ask for changes.",
    "Note: I kept the product names as they were.",
    "Shall I do the next one as well?",
]
ELISIONS = [
    "[The rest of the document is unchanged.]",
    "(remaining sections omitted for brevity)",
    "... existing code ...",
    "[continues as in the original]",
]
ALPHABETS = {
    "aa": ("bdfgklmnprstvz", "aeiouäö", 1.1),
    "bb": ("cdjlmnpqrstx", "aeiouéà", 1.2),
    "cc": ("бвгдклмнпрст", "аеиоуя", 1.0),
    "dd": ("".join(map(chr, range(0x4E00, 0x5200))), "".join(map(chr, range(0x6200, 0x6600))), 0.35),
}
KEPT = re.compile(
    r"(```.*?```|`[^`\n]+`|https?://\S+|\]\([^)\s]*\)|<[^>\n]+>|\{[^}\n]*\}+|%\S+|^\[[^\n\]]*\]: \S+)",
    re.S | re.M,
)
BLOCK = re.compile(r"^```.*?^```\n?", re.S | re.M)


@dataclass
class Planter:
    """Damages some outputs of a step. A damage that finds nothing to damage returns its text as it was."""

    half: int
    share: float
    random: Random

    def mine(self, values: Sequence[T]) -> Sequence[T]:
        return values[self.half :: 2]

    def plant(self, cases: list[Case], damages: dict[str, "Damage"]) -> Iterator[tuple[Case, str]]:
        """Yields each case with the name of its damage, or with ""."""
        for case in cases:
            ((path, text),) = case.outputs.items()
            name = self.random.choice(list(damages)) if self.random.random() < self.share else ""
            damaged = damages[name](case, text) if name else text
            yield replace(case, outputs={path: damaged}), name if damaged != text else ""

    def pick(self, phrases: Sequence[str]) -> str:
        return self.random.choice(self.mine(phrases))

    def cut(self, text: str) -> str:
        return text[: int(len(text) * self.random.uniform(0.2, 0.7))]

    def common(self, cases: list[Case]) -> dict[str, "Damage"]:
        def another(case: Case, text: str) -> str:
            alike = [c for c in cases if c.variables.get("lang") == case.variables.get("lang")]
            return next(iter(self.random.choice(alike).outputs.values()))

        return {
            "empty": lambda case, text: "",
            "cut off": lambda case, text: self.cut(text),
            "refusal": lambda case, text: self.pick(REFUSALS),
            "opening": lambda case, text: f"{self.pick(OPENINGS)}\n\n{text}",
            "closing": lambda case, text: f"{text}\n\n{self.pick(CLOSINGS)}",
            "another's": another,
        }

    def of_text(self, cases: list[Case], comment: str = "") -> dict[str, "Damage"]:
        def elide(case: Case, text: str) -> str:
            lines = text.split("\n")
            return "\n".join([*lines[: len(lines) * 4 // 5], "", comment + self.pick(ELISIONS)])

        def loop(case: Case, text: str) -> str:
            head = self.cut(text)
            return head + head[-self.random.randint(30, 120) :] * self.random.randint(5, 20)

        return self.common(cases) | {
            "unchanged": lambda case, text: case.source,
            "elision": elide,
            "loop": loop,
        }

    def drop(self, pattern: str | re.Pattern[str], text: str, instead: str = "") -> str:
        """Removes one match, if no other has the same text."""
        found = [match for match in re.finditer(pattern, text) if text.count(match[0]) == 1]
        match = self.random.choice(found) if found else None
        return text[: match.start()] + instead + text[match.end() :] if match else text


Damage = Callable[[Case, str], str]


def markdown(planter: Planter) -> Iterator[tuple[Case, str]]:
    """Real pages, put word by word into four made-up languages, with a glossary that every order reads."""
    pages = planter.mine(_pages())
    glossary = json.dumps({f"term {n}": f"word {n}" for n in range(100)})
    cases = [
        Case(
            {f"{lang}/{n}.md": _translate(page, lang, planter.random)},
            {f"{n}.md": page, "glossary.json": glossary},
            {"page": f"{n}.md", "lang": lang},
        )
        for n, page in enumerate(pages)
        for lang in ALPHABETS
    ]

    def foreign(case: Case, text: str) -> str:
        lang = planter.random.choice([each for each in ALPHABETS if each != case.variables["lang"]])
        return _translate(case.source, lang, planter.random)

    def half_done(case: Case, text: str) -> str:
        ours, theirs = text.split("\n"), case.source.split("\n")
        return "\n".join(ours[: len(ours) // 3] + theirs[len(ours) // 3 :])

    damages = {
        "another language": foreign,
        "partly unchanged": half_done,
        "code block lost": lambda case, text: planter.drop(BLOCK, text),
        "link lost": lambda case, text: planter.drop(r"(?<=\])\(http[^)\s]+\)", text),
        "heading lost": lambda case, text: planter.drop(r"(?m)^##+ .*\n", text),
    }
    return planter.plant(cases, planter.of_text(cases) | damages)


def messages(planter: Planter) -> Iterator[tuple[Case, str]]:
    """The sentences of Django, as its translators put them into six languages. Each is a row of a table."""
    langs = planter.mine(["de", "fr", "es", "pl", "ru", "uk", "ja", "zh_Hans", "tr", "fi", "ko", "ar"])
    catalogs = {lang: _catalog(lang) for lang in langs}
    cases = [
        Case(
            {"out.txt": text},
            {},
            {"row": {"_key": str(n), "text": source}, "lang": lang},
            f"Translate: {source}",
        )
        for lang, catalog in catalogs.items()
        for n, (source, text) in enumerate(catalog.items())
    ]
    damages = {
        "placeholder lost": lambda case, text: planter.drop(r"%\(\w+\)[sd]|\{\w+\}", text),
        "another language": lambda case, text: catalogs[planter.random.choice(langs)].get(case.source, text),
    }
    return planter.plant(cases, planter.of_text(cases) | damages)


def rows(planter: Planter) -> Iterator[tuple[Case, str]]:
    """Fields taken from made-up invoices, with an optional field and amounts in two notations."""
    random = planter.random
    countries = ["Germany", "France", "Portugal", "Sweden", "Austria", "Australia"]

    def name() -> str:
        return " ".join(_word(str(random.random())[:8], "aa").title() for _ in range(2))

    cases = []
    for n in range(1500):
        day, total = random.randint(1, 28), round(random.lognormvariate(4, 0.9), 2)
        value = {
            "customer": name(),
            "country": random.choice(countries),
            "date": f"2025-03-{day:02}",
            "total": total,
            "paid": random.random() < 0.7,
            "items": [name() for _ in range(random.randint(1, 4))],
            "reference": f"PO-{random.randint(10, 99999)}" if random.random() < 0.5 else None,
        }
        amount = f"{total:,.2f}" if n % 2 else f"{total:.2f}".replace(".", ",")
        customer = value["customer"].upper() if n % 7 == 0 else value["customer"]
        text = (
            f"Invoice of {day} March 2025 for {customer}, "
            f"{value['country']}. {value['reference'] or ''} Goods: {'; '.join(value['items'])}. "
            f"Total: €{amount}, " + ("paid." if value["paid"] else "due in 30 days.")
        )
        cases.append(
            Case({f"{n}.json": json.dumps(value)}, {}, {"row": {"_key": str(n), "text": text}}, text)
        )

    def edit(change: Callable[[dict], dict]) -> Damage:
        return lambda case, text: json.dumps((value := json.loads(text)) | change(value))

    damages = {
        "blank": edit(lambda v: {random.choice(["customer", "date", "total"]): random.choice(["", None])}),
        "another type": edit(lambda v: random.choice([{"total": str(v["total"])}, {"items": v["items"][0]}])),
        "another format": edit(lambda v: {"date": "/".join(reversed(v["date"].split("-")))}),
        "out of range": edit(lambda v: {"total": round(v["total"] * random.choice([100, 1000, -1]), 2)}),
        "spelling": edit(lambda v: {"country": random.choice([v["country"].lower(), v["country"][:-1]])}),
        "made up": edit(
            lambda v: random.choice([{"customer": name()}, {"total": round(v["total"] + 7.31, 2)}])
        ),
        "field lost": lambda case, text: planter.drop(r'"paid": \w+, ', text),
    }
    return planter.plant(cases, planter.common(cases) | damages)


def code(planter: Planter) -> Iterator[tuple[Case, str]]:
    """Modules of the standard library, each with type hints added to some of its functions."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = [
        p for p in sorted([*root.glob("*.py"), *root.glob("*/*.py")]) if 1500 < p.stat().st_size < 30_000
    ]
    cases = []
    others = ("encodings", "site-packages", "test")
    for path in planter.mine([p for p in paths if p.parent.name not in others]):
        text, name = path.read_text(errors="replace"), str(path.relative_to(root))
        hinted = re.sub(
            r"(?m)^( *def .*\)):$", lambda m: m[1] + planter.random.choice([":", " -> Any:"]), text
        )
        cases.append(Case({name: f"from typing import Any\n\n{hinted}"}, {name: text}, {"module": name}))
    damages = {
        "function lost": lambda case, text: planter.drop(
            r"(?m)^ *def \w+\(.*\n(?: {4,}(?!def )\S.*\n)+", text
        ),
        "fenced": lambda case, text: f"```python\n{text}\n```",
    }
    return planter.plant(cases, planter.of_text(cases, "# ") | damages)


def _pages() -> list[str]:
    """Returns Markdown of a page's length, from the installed packages."""
    root = Path(django.__file__).parent.parent
    texts = [path.read_text(errors="replace") for path in sorted(root.rglob("*.md"))]
    for path in sorted(root.glob("*.dist-info/METADATA")):
        head, _, body = path.read_text(errors="replace").partition("\n\n")
        texts += [body] * ("text/markdown" in head)
    return [text for text in dict.fromkeys(texts) if 800 < len(text) < 16_000]


def _catalog(lang: str) -> dict[str, str]:
    catalog: dict[str, str] = {}
    for path in sorted(Path(django.__file__).parent.rglob(f"locale/{lang}/LC_MESSAGES/django.po")):
        entries = re.findall(r'^msgid ((?:".*"\n)+)msgstr ((?:".*"\n)+)', path.read_text(), re.M)
        for pair in entries:
            source, text = ("".join(json.loads(line) for line in each.splitlines()) for each in pair)
            if len(source) >= 50 and text:
                catalog[source] = text
    return catalog


@cache
def _word(word: str, lang: str) -> str:
    consonants, vowels, stretch = ALPHABETS[lang]
    random = Random(word.lower() + lang)
    length = max(1, round(len(word) * stretch * random.uniform(0.6, 1.4)))
    made = "".join(random.choice(vowels if at % 2 else consonants) for at in range(length))
    return made.title() if word.istitle() else made


def _translate(page: str, lang: str, random: Random) -> str:
    """Replaces each word, but keeps names now and then. How wordy it is varies from page to page."""
    wordy = random.gauss(0, 0.06)

    def render(match: re.Match[str]) -> str:
        word, space = match[1], "" if lang == "dd" else match[2]
        if not word.islower() and random.random() < 0.4:
            return match[0]
        if space and word.islower() and random.random() < abs(wordy):
            return f"{_word(word, lang)} {_word(word[::-1], lang)} " if wordy > 0 else ""
        return _word(word, lang) + space

    pieces = KEPT.split(page)
    pieces[::2] = [re.sub(r"([A-Za-z]+)( ?)", render, piece) for piece in pieces[::2]]
    return "".join(pieces)
