import pytest

from coordination.rules.word_counts import count_words


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("", 0),
        ("Don't stop - it's 3.5 km/h.\n", 6),
        ("한국어는 띄어쓰기를 합니다.", 3),
        ("今日は晴れです。散歩に行きます。", 14),
        ("「コーヒー」、好き！", 6),
        ("我用Python3.11写 a - b", 7),
        ("ฉันชอบกินข้าว", 4),
        pytest.param("word " * 50_000, 50_000, id="long"),
    ],
)
def test_words_are_counted_in_any_script(text, count):
    assert count_words(text) == count
