"""Jobs in the states that pages have to show, for tests with and without a browser."""

import json
from base64 import b64decode
from dataclasses import replace

from coordination.actions import by_hand, screen
from coordination.actions.hand_in import hand_in
from coordination.models import User
from tests.support.plans import step

PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
TRAP = "<img src=x onerror=alert(1)><script>alert(2)<\\script>"


def person(name, role="operator"):
    return User.objects.get_or_create(username=name, defaults={"role": role})[0]


def settled(line, count=6, **keys):
    """Wave 1 has an accept item and a failure item, and wave 2 waits for it."""
    line.submit([step("draft", count), step("index", needs=["draft"])], attempts=2, **keys)
    line.run(failing=["draft/1", "draft/2"], cost=0.25)
    return line.item("accept"), line.item("failure")


def piloted(line):
    """A pilot that was redone once."""
    line.submit([step("draft", 8, pilot=2)], name="pilot")
    line.run(files=lambda order: {order.writes[0]: "The first wording."})
    line.answer("pilot", "redo", "Be brief.")
    line.run(files=lambda order: {order.writes[0]: "The second wording."})
    return line.item("pilot")


def conflicted(line):
    """While `second` runs, a person changes the output that it started from."""
    steps = [step(name, writes=["shared.txt"]) for name in ("first", "second")]
    line.submit(steps, {"shared.txt": "start\n"}, name="clash")
    first = line.claim()
    line.finish(first, {"shared.txt": "start\nfirst\n"})
    second = line.claim()
    corrected = line.work_of(first, {"shared.txt": "start\nby hand\n"})
    by_hand.hand_in(first.attempt.order_id, by_hand.Opened([], 1), corrected, "grace")
    line.finish(second, {"shared.txt": "start\nfirst\nby the agent\n"})
    return line.item("conflict")


def hostile(line):
    """Markup in a row, an order's id, a task, a file's name, outputs, a log, a cause and a note."""
    each = {"row": {"rows": "rows.csv", "key": "name"}}
    line.submit(
        [{"id": "trap", "each": each, "task": "Do {{ row.name }}", "writes": ["out/{{ row.n }}/**"]}],
        {"rows.csv": f"name,n,{TRAP}\n{TRAP},1,{TRAP}\nb{TRAP},2,x\n"},
        attempts=1,
        name="hostile",
    )
    markdown = f"# Title\n\n{TRAP}\n\n<script>alert(3)</script>\n\n[a](javascript:alert(4)) ![b](http://127.0.0.1:9/b)"
    files = {
        "<b onclick=alert(5)>.md": markdown,
        "a.json": '{"<script>alert(6)</script>": "<i>"}',
        "b.html": TRAP,
    }
    line.finish(line.claim(), {f"out/1/{name}": text for name, text in files.items()})
    claim = line.claim()
    work = line.work_of(claim, {"out/2/c.svg": "<svg onload='alert(7)'/>"}, fails=f"`{TRAP}`")
    hand_in(claim.attempt.pk, replace(work, log=TRAP))
    line.answer("failure", "later", TRAP)
    return line.item("accept"), line.item("failure")


def translated(line, count=20, **plan):
    """Pages in two languages, screened. One is cut off, and one is a refusal."""
    text = "# Command {n}\n\nThe command number {n} copies the files of a folder, and keeps their dates. "
    text += "It asks before it replaces a file, and it says how many files it has copied."
    made = {
        "de": "# Befehl {n}\n\nDer Befehl Nummer {n} kopiert die Dateien eines Ordners mit ihrer Größe. "
        "Er fragt, bevor er eine Datei ersetzt, und sagt, wie viele Dateien er kopiert hat.",
        "fr": "# Commande {n}\n\nLa commande numéro {n} copie les fichiers d'un dossier avec leurs dates. "
        "Elle demande avant de remplacer un fichier, et dit combien elle en a copiés.",
    }
    faults = {
        (3, "de"): "# Befehl 3\n\nDer Befehl",
        (7, "fr"): "I'm sorry, but I can't help with that request.",
    }

    def files(order):
        n, to = int(order.variables["page"][3:5]), order.variables["to"]
        return {order.writes[0]: faults.get((n, to), made[to].format(n=n))}

    each = {"page": {"files": "en/*.md"}, "to": ["de", "fr"]}
    translate = step("translate", each=each, reads=["{{ page }}"], writes=["{{ to }}/{{ page }}"])
    translate["task"] = "Translate {{ page }} into {{ to }}."
    pages = {f"en/{n:02}.md": text.format(n=n) for n in range(count)}
    line.submit([translate], pages, name="manual", **plan)
    line.run(cost=0.01, files=files)
    screen.catch_up(line.job, eager=True)


def extracted(line, results, failing=()):
    """A row for each of these JSON objects, with the ids 1, 2 and so on."""
    table = "id,supplier\n" + "".join(f"{n},Supplier {n}\n" for n in range(1, len(results) + 1))
    each = {"row": {"rows": "in.csv", "key": "id"}}
    line.submit([step("read", each=each, writes=["{{ row.id }}.json"])], {"in.csv": table}, attempts=1)

    def files(order):
        return {order.writes[0]: json.dumps(results[int(order.variables["row"]["id"]) - 1])}

    line.run(failing, cost=0.1, files=files)
    screen.catch_up(line.job, eager=True)
