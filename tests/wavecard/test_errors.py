import pytest

from wavecard._errors import with_keywords


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("Answer its card first. Or add --unapproved.", "Answer its card first. Or add unapproved=True."),
        ("Not approved yet. --unapproved adds them.\n", "Not approved yet. unapproved=True adds them.\n"),
        ("Name a step of job: a, b. Use --step.", "Name a step of job: a, b. Use step=."),
        ("Give this one another name. Use --name.", "Give this one another name. Use name=."),
        ("No such step to keep: c. Check --keep.", "No such step to keep: c. Check keep=."),
        ("Wrote all--unapproved.csv: 6 done.", "Wrote all--unapproved.csv: 6 done."),
    ],
)
def test_advice_names_keywords_in_place_of_options(said, told):
    assert with_keywords(said) == told
