"""Small steps of each kind of work, whose outputs a test can replace."""

import json
from dataclasses import replace
from random import Random

from coordination.screening import Case, Measures, measure, screen

SENTENCES = [
    (
        "The kiln is fired on the first day of the week.",
        "Der Ofen wird am ersten Tag der Woche gebrannt.",
        "Le four est allumé le premier jour de la semaine.",
        "窯は週の最初の日に焚かれます。",
    ),
    (
        "You can leave your bowls on the shelf by the door.",
        "Sie können Ihre Schalen auf das Regal an der Tür stellen.",
        "Vous pouvez laisser vos bols sur l'étagère près de la porte.",
        "器はドアのそばの棚に置いておけます。",
    ),
    (
        "A glaze that is too thick will run in the heat.",
        "Eine Glasur, die zu dick ist, läuft in der Hitze ab.",
        "Un émail qui est trop épais coule à la chaleur.",
        "釉薬が厚すぎると熱で流れてしまいます。",
    ),
    (
        "Do not open the lid until it has cooled down.",
        "Öffnen Sie den Deckel nicht, bis er abgekühlt ist.",
        "N'ouvrez pas le couvercle avant qu'il ne soit froid.",
        "冷めるまでは蓋を開けないでください。",
    ),
    (
        "Clay for the wheel is kept in the cellar.",
        "Der Ton für die Scheibe liegt im Keller.",
        "La terre pour le tour se trouve dans la cave.",
        "ろくろ用の粘土は地下室にあります。",
    ),
    (
        "We clean all of the tools with cold water.",
        "Wir reinigen alle Werkzeuge mit kaltem Wasser.",
        "Nous lavons tous les outils avec de l'eau froide.",
        "道具はすべて冷たい水で洗います。",
    ),
]
LANGS = ["en", "de", "fr", "ja"]


def page(n, lang):
    random = Random(n)
    first, second, third = (
        " ".join(each[LANGS.index(lang)] for each in random.sample(SENTENCES, random.randint(2, 5)))
        for _ in range(3)
    )
    return (
        f"# Studio {n}\n\n{first}\n\n```sh\nkiln --heat {900 + n}\n```\n\n## Cone\n\n"
        f"{second} [↗](https://example.org/{n}) {{name}} 1{n:02}7.\n\n{third}\n"
    )


def translations(count=12, langs=("de", "fr", "ja")):
    glossary = json.dumps({f"term {n}": "word" for n in range(300)})
    return {
        f"{n}/{lang}": Case(
            {f"{lang}/{n}.md": page(n, lang)},
            {f"{n}.md": page(n, "en"), "glossary.json": glossary},
            {"page": f"{n}.md", "lang": lang},
        )
        for n in range(count)
        for lang in langs
    }


def invoice(n, **changes):
    random = Random(n)
    name = "".join(random.choices("abcdefghiklmnoprstu", k=7)).title()
    value = {
        "customer": {"name": name},
        "country": ["Germany", "Iceland", "Portugal"][n % 3],
        "date": f"2025-03-{n % 28 + 1:02}",
        "total": random.randint(500, 32_000) / 100,
        "note": "urgent" if n % 2 else None,
    }
    total = f"{value['total']:.2f}".replace(".", ",")
    text = (
        f"{name.upper()} of {value['country']} owes €{total} since {n % 28 + 1} March 2025. {value['note']}"
    )
    return row(n, text, json.dumps(value | changes), "out.json")


def row(n, text, output, path="out.txt", **columns):
    return Case(
        {path: output}, {}, {"row": {"_key": str(n), "id": str(n), "text": text, **columns}}, f"Do: {text}"
    )


def rewritten(case, change):
    ((path, text),) = case.outputs.items()
    return replace(case, outputs={path: change(text)})


def measured(cases):
    return {key: Measures.load(json.loads(json.dumps(measure(case).dump()))) for key, case in cases.items()}


def kinds(cases):
    return {key: [flag.kind for flag in flags] for key, flags in screen(measured(cases)).items()}
