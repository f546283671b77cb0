import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordination.rules import sampling

steps = st.dictionaries(st.text(min_size=1), st.sampled_from(["", "a", "b", "c"]), min_size=1, max_size=40)


@pytest.mark.parametrize(
    ("batch", "wanted"), [(1, 1), (2, 2), (3, 3), (60, 3), (61, 4), (200, 10), (5000, 30)]
)
def test_the_size_is_one_in_twenty_between_three_and_thirty(batch, wanted):
    assert sampling.size(batch, 20, 3, 30) == wanted


@given(st.text(), steps, st.integers(0, 45))
def test_the_sample_is_the_top_of_the_ranking_and_the_first_of_each_unread_step(seed, steps, count):
    ranked = sorted(steps, key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).hexdigest())
    firsts = {next(key for key in ranked if steps[key] == step) for step in steps.values() if step}

    assert sampling.draw(seed, steps, count) == [key for key in ranked if key in {*ranked[:count], *firsts}]


@given(st.text(), steps, st.integers(1, 20))
def test_widening_keeps_what_was_read(seed, steps, count):
    assert set(sampling.draw(seed, steps, count)) <= set(sampling.draw(seed, steps, 2 * count))


@pytest.mark.parametrize(
    ("defects", "read", "bad"), [(1, 1, False), (2, 20, True), (2, 21, False), (3, 30, True)]
)
def test_a_sample_is_bad_from_two_defects_that_are_a_tenth_of_those_read(defects, read, bad):
    assert sampling.is_bad(defects, read) is bad
