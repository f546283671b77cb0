from concurrent.futures import ThreadPoolExecutor

import pytest

from coordination.rules.files import digest
from workers.workbench import BlobCache


def test_slots_that_start_together_fetch_each_file_once(bench, store):
    store.tree({str(number): str(number) for number in range(100)})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bench.cache.ensure, [list(store)] * 4))
    assert {each: bench.cache.read(each) for each in store} == store
    assert sorted(store.asked) == sorted(store)


def test_a_torn_file_is_never_served(bench, store, tmp_path):
    stored, added = store.tree({"a": "stored"})["a"].digest, digest(b"added")
    for name in (stored, added):
        (tmp_path / "cache" / name).touch()
    bench.cache.add(b"added")
    assert [bench.cache.read(stored), bench.cache.read(added)] == [b"stored", b"added"]


def test_a_file_that_the_store_lacks_is_named(bench):
    with pytest.raises(LookupError, match=digest(b"lost")):
        bench.cache.read(digest(b"lost"))


def test_the_cache_stays_within_its_limit(tmp_path, store):
    cache = BlobCache(tmp_path, store.fetch, limit=1_000_000)
    for number in range(100):
        newest = cache.add(data := bytes([number]) * 50_000)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1_000_000
        assert cache.read(newest) == data
