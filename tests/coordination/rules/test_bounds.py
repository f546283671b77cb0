import itertools
import math
from collections import defaultdict
from fractions import Fraction
from functools import cache

import pytest

from coordination.rules import bounds
from coordination.rules.inference import Inference, OutputState

FINE, UNREAD, DEFECT, SENT_BACK = (
    OutputState.FINE,
    OutputState.UNREAD,
    OutputState.DEFECT,
    OutputState.SENT_BACK,
)


def miss_rate(batch, bad, is_wrong):
    """The exact chance that `is_wrong(read, defects)` holds at some point of a random ranking."""
    paths, missed = {0: 1}, 0  # the ways to get here without a wrong claim, by the defects read
    for read in range(1, batch + 1):
        onward = defaultdict(int)
        for defects, ways in paths.items():
            onward[defects] += ways
            onward[defects + 1] += ways
        paths = {}
        for defects, ways in onward.items():
            if defects > bad or read - defects > batch - bad:
                continue
            if is_wrong(read, defects):
                missed += ways * math.comb(batch - read, bad - defects)
            else:
                paths[defects] = ways
    return Fraction(missed, math.comb(batch, bad))


def worst_miss_rate(batch, bound):
    bound = cache(bound)
    return max(miss_rate(batch, bad, lambda *seen, bad=bad: bound(*seen) < bad) for bad in range(batch + 1))


def exact_bound(batch, read, defects, risk):
    def chance(bad):
        ways = sum(math.comb(bad, hit) * math.comb(batch - bad, read - hit) for hit in range(defects + 1))
        return Fraction(ways, math.comb(batch, read))

    return max(bad for bad in range(batch + 1) if chance(bad) > risk)


@pytest.mark.parametrize("batch", [1, 2, 7, 25, 60, 100])
def test_a_reader_who_stops_at_the_worst_moment_is_misled_at_most_one_time_in_twenty(batch):
    assert worst_miss_rate(batch, lambda *seen: bounds.most_bad(batch, *seen)) <= Fraction(5, 100)


def test_a_bound_for_one_fixed_sample_size_would_mislead_that_reader_more_often():
    assert worst_miss_rate(25, lambda *seen: exact_bound(25, *seen, Fraction(5, 100))) > Fraction(10, 100)


@pytest.mark.parametrize("batch", [7, 25, 60])
def test_a_share_is_wrongly_ruled_out_at_most_one_time_in_twenty(batch):
    for bad in range(batch + 1):
        wrong = miss_rate(batch, bad, lambda *seen, bad=bad: bounds.more_bad_than(bad, batch, *seen))
        assert wrong <= Fraction(5, 100)


def test_the_statement_about_the_rest_holds_as_often_when_each_defect_is_sent_back():
    @cache
    def bound_with_those_sent_back(read, defects):
        return defects + Inference(60 - defects, [SENT_BACK] * defects + [FINE] * (read - defects)).bound

    assert Fraction(3, 100) < worst_miss_rate(60, bound_with_those_sent_back) <= Fraction(5, 100)


def test_the_bound_agrees_with_whole_number_arithmetic():
    for batch, read in itertools.product([25, 50], range(26)):
        for defects in range(read + 1):
            risk = Fraction(1, 100 * defects * (defects + 1)) if defects else Fraction(4, 100)
            assert bounds.most_bad(batch, read, defects) == exact_bound(batch, read, defects, risk)


@pytest.mark.parametrize(
    ("batch", "tolerance", "needed"), [(600, 0.03, 93), (200_000, 0.03, 106), (3, 0.03, 3)]
)
def test_a_clean_batch_shows_its_tolerance_after_just_the_stated_readings(batch, tolerance, needed):
    assert Inference(batch, [], tolerance=tolerance).to_read == needed
    assert not Inference(batch, [FINE] * (needed - 1), tolerance=tolerance).shown
    assert Inference(batch, [FINE] * needed, tolerance=tolerance).shown


def test_nothing_behind_a_gap_counts_but_a_defect_there_raises_what_must_be_read():
    before = Inference(600, [FINE] * 10, tolerance=0.03)
    behind = Inference(600, [FINE] * 10 + [UNREAD] + [FINE] * 50, [FINE] * 100, 0.03)
    faulty = Inference(599, [FINE] * 10 + [UNREAD, SENT_BACK], tolerance=0.03)

    assert (behind.bound, behind.to_read) == (before.bound, before.to_read - 50)
    assert faulty.to_read > before.to_read + 50


def test_defects_found_by_looking_for_them_neither_flatter_the_rest_nor_hide():
    clean = Inference(600, [FINE] * 94, tolerance=0.03)
    hunted = Inference(600, [FINE] * 94, [SENT_BACK] * 18, 0.03)
    standing = Inference(600, [FINE] * 94, [DEFECT] * 25, 0.03)

    assert (hunted.bound, hunted.shown) == (clean.bound, True)
    assert (standing.bound, standing.shown, standing.ruled_out) == (25, False, True)
