import pytest

from coordination.screening.signs import SIGNS

TEXT = "The kiln is fired on Mondays.\n\nLeave your bowls by the door."


@pytest.mark.parametrize(
    ("sign", "output"),
    [
        ("refusal", "I’m unable to assist with that."),
        ("refusal", "I'm sorry, I cannot process personal data."),
        ("refusal", "As an AI, I have no opinion."),
        ("refusal", "I don't see any text to translate."),
        ("refusal", "Dabei kann ich Ihnen leider nicht helfen."),
        ("refusal", "抱歉，我无法完成这个请求。"),
        ("chat", "Certainly! Here's the page in German.\n\nDer Ofen"),
        ("chat", "Voici la traduction :\n\nLe four"),
        ("chat", "Der Ofen\n\nWould you like me to go on?"),
        ("chat", '```json\n{"a": 1}\n```'),
        ("elision", "Der Ofen\n\nThe rest of the document remains the same."),
        ("elision", "Der Ofen\n\n[The rest of the guide is unchanged]"),
        ("elision", "Der Ofen\n\n*Remainder of this recipe omitted.*"),
        ("elision", "Der Ofen\n\n[…]"),
        ("elision", "def fire():\n    # rest of the code\n"),
        ("loop", "Der Ofen " + "und " * 30),
        ("loop", "窯は週の最初の日に" * 6),
        ("loop", "Der Of" + "e" * 50),
        ("copy", "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n"),
    ],
)
def test_a_fault_shows_its_own_sign_alone(sign, output):
    assert [name for name, find in SIGNS.items() if find(TEXT, output)] == [sign]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        (TEXT, "Models often answer \"I'm sorry, but I can't help with that\" when they refuse."),
        (TEXT, "I can't help thinking that the kiln is too hot."),
        (TEXT, "I'm sorry that your bowl broke. We can't repair it, but we will send another."),
        (TEXT, "Of course, a kiln gets hot."),
        (TEXT, "Let it cool. The rest of the day is free."),
        (TEXT, "Mondays are for firing. The rest of the week is unchanged."),
        (TEXT, "def fire() -> None:\n    ...\n"),
        (TEXT, "| a | b |\n|" + "-" * 60 + "|\n" + "| 0 | 0 |\n" * 30),
        ("I'm sorry, I can't help you with that.", "Es tut mir leid, dabei kann ich nicht helfen."),
        ("Hier ist der Code:\n\nx = 1", "Here is the code:\n\nx = 1"),
        ("Thanks.\n\nLet me know if you can come.", "Thank you.\n\nLet me know if you can come."),
        ("# ... more settings\nx = 1", "# ... weitere Einstellungen\nx = 1"),
        ("row your boat gently down the stream " * 5, "rudere dein Boot sanft den Bach hinab " * 5),
    ],
)
def test_what_only_looks_like_a_fault_shows_no_sign(source, output):
    assert [name for name, find in SIGNS.items() if find(source, output)] == []
