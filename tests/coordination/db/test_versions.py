"""A long queue of writers on one file, whose versions are stored as differences."""

import random

import pytest
from django.db import connection
from django.db.models import Sum
from django.db.models.functions import Length
from django.test.utils import CaptureQueriesContext

from coordination.db import store
from coordination.maintenance import backups, deleting
from coordination.models import Blob
from coordination.results.verify import verify_job
from coordination.rules.files import digest
from tests.support.plans import step

ADDED = 5000  # bytes that cannot be compressed


def grow(line, orders):
    """Runs a job whose orders each add to one file, and returns that file's versions."""
    line.submit([step("a", orders, writes="book.bin")], approve="auto")
    source, versions = random.Random(orders), [b""]

    def add(order):
        versions.append(versions[-1] + source.randbytes(ADDED))
        return {"book.bin": versions[-1]}

    assert len(line.run(files=add)) == orders
    return versions[1:]


@pytest.mark.parametrize(("orders", "times"), [(8, 2.6), (32, 3.6)])  # whole, it is 4.5 and 16.5 times
def test_the_versions_take_a_few_times_the_room_of_the_last(line, orders, times):
    versions = grow(line, orders)
    names = list(map(digest, versions))

    stored = Blob.objects.filter(pk__in=names).aggregate(size=Sum(Length("data")))["size"]
    assert stored < times * len(versions[-1])
    assert dict(store.fetch(names)) == dict(zip(names, versions, strict=True))
    assert (store.head(names[-1], 9), store.sizes(names)[names[-1]]) == (versions[0][:9], orders * ADDED)
    assert verify_job(line.job) == []

    bases = dict(Blob.objects.values_list("pk", "base"))
    for _ in range(orders.bit_length()):
        names = list(filter(None, map(bases.get, names)))
    assert names == []  # no chain is longer than that

    last = line.order(f"a/{orders}").latest.output
    with CaptureQueriesContext(connection) as statements:
        assert len(store.history([last])) == orders
    assert len(statements) <= 1


def test_a_version_that_another_job_names_outlives_its_bases(line):
    last = grow(line, 6)[-1]
    first = line.job
    assert Blob.objects.get(pk=digest(last)).base
    second = line.submit([step("a")], name="second")
    line.run(files=lambda order: {"a.txt": last})

    deleting.delete(first)

    assert list(Blob.objects.filter(size__in=range(ADDED, 7 * ADDED, ADDED))) == [Blob(digest(last))]
    assert store.read(digest(last)) == last
    assert verify_job(second) == []


def test_damage_to_a_base_is_reported_for_the_version_that_rests_on_it(line):
    versions = grow(line, 6)
    base = Blob.objects.get(pk=digest(versions[-1])).base
    Blob.objects.filter(pk=base).update(data=bytes(ADDED))

    with pytest.raises(store.Missing, match="damaged"):
        store.read(digest(versions[-1]))
    assert any("book.bin in the output of attempt 1 of a/6" in str(each) for each in verify_job(line.job))


def test_versions_come_through_a_backup(transactional_db, line, tmp_path):
    versions = grow(line, 6)
    backup = backups.back_up(tmp_path)
    deleting.delete(line.job)

    backups.restore(backup)

    assert [store.read(digest(version)) for version in versions] == versions
