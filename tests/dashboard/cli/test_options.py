import os

from typer import Typer
from typer.testing import CliRunner

from dashboard.cli.options import Note


def test_a_note_in_a_legacy_encoding_keeps_its_letters_and_gets_a_warning():
    app, notes = Typer(), []

    @app.command()
    def answer(note: Note = ""):
        notes.append(note)

    text = "Écris « café », pas « thé »."
    results = [
        CliRunner().invoke(app, ["--note", os.fsdecode(text.encode(each))]) for each in ("utf-8", "cp1252")
    ]

    assert notes == [text, text]
    assert ["encoding was guessed" in result.output for result in results] == [False, True]
