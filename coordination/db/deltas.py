"""Stores a version of a file as its difference from an earlier one, which is its base.

The difference is a Zstandard frame with the base as its dictionary. It follows the file's first byte, by
which deleting tells documents from other files.

Versions are counted from the last one that was stored whole. The base of version n is the version whose
number is n without its lowest binary 1: 7 rests on 6, 6 on 4, and 4 on 0. So reading takes at most
log2(n) + 1 steps, and what one version adds is stored at most that often.
"""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence

from django.db import DEFAULT_DB_ALIAS

from coordination.db import bulk
from coordination.models import Blob
from coordination.rules.limits import KB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SMALLEST = 4 * KB  # a smaller file is not worth the statements
WIDEST = 27  # a window of 2**27 bytes spans two files of the largest size

# These blobs and all that they rest on. It is one statement, as a delete may take a base away between two.
CHAINS = """
WITH RECURSIVE chain(digest) AS (
    SELECT digest FROM coordination_blob WHERE digest IN ({})
    UNION
    SELECT (SELECT base FROM coordination_blob WHERE digest = chain.digest) FROM chain
    WHERE digest IS NOT NULL
)
SELECT {} FROM coordination_blob WHERE digest IN (SELECT digest FROM chain)
"""


def rebuild(digests: Collection[str], using: str = DEFAULT_DB_ALIAS) -> Iterator[tuple[str, bytes]]:
    """Yields each digest with its contents, but for those whose chain is broken or damaged."""
    blobs = _chains(digests, "digest, base, data", using)
    for name in digests:
        chain = list(_chain(name, blobs))
        if chain and chain[-1].base is None:
            data = bytes(chain.pop().data)
            try:
                for blob in reversed(chain):
                    data = zstd.decompress(blob.data[1:], _dictionary(data).as_prefix)
            except (zstd.ZstdError, ValueError):
                continue
            yield name, data


def shrink(blobs: Sequence[Blob], earlier: Mapping[str, str]) -> None:
    """Turns new, whole blobs into differences where that halves them.

    `earlier` gives, by digest, the version that a blob replaces. Call it under a lock: that keeps the bases.
    """
    later = [blob for blob in blobs if blob.digest in earlier and blob.size >= SMALLEST]
    known = _chains([earlier[blob.digest] for blob in later], "digest, base, version, size")
    resting: dict[str, list[tuple[Blob, int]]] = {}
    for blob in later:
        if chain := list(_chain(earlier[blob.digest], known)):
            number = (chain[0].version or 0) + 1
            base = next((each for each in chain if (each.version or 0) <= number & (number - 1)), chain[-1])
            if SMALLEST <= base.size <= 2 * blob.size:  # or reading it would cost more than it is worth
                resting.setdefault(base.digest, []).append((blob, number))
    for name, old in rebuild(resting):
        for blob, number in resting[name]:
            if len(difference := _difference(bytes(blob.data), old)) <= blob.size // 2:
                blob.data, blob.base, blob.version = difference, name, number


def detach_from(bases: Collection[str]) -> None:
    """Stores whole the other blobs that rest directly on these, so that these can be deleted."""
    for chunk in bulk.chunks(bases):
        for name in list(Blob.objects.filter(base__in=chunk).values_list("pk", flat=True)):
            for _, data in rebuild([name]) if name not in bases else ():
                Blob.objects.filter(pk=name).update(data=data, base=None, version=None)


def _chains(digests: Collection[str], columns: str, using: str = DEFAULT_DB_ALIAS) -> dict[str, Blob]:
    if not digests:
        return {}
    statement = CHAINS.format(", ".join(["%s"] * len(digests)), columns)
    return {blob.digest: blob for blob in Blob.objects.raw(statement, list(digests), using=using)}


def _chain(digest: str | None, blobs: Mapping[str, Blob]) -> Iterator[Blob]:
    """Yields the blob, then its base, and so on. A circle, which only damage can make, ends it."""
    seen = set()
    while digest and digest in blobs and digest not in seen:
        seen.add(digest)
        yield blobs[digest]
        digest = blobs[digest].base


def _difference(data: bytes, base: bytes) -> bytes:
    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: 1,
        option.window_log: min((len(base) + len(data)).bit_length(), WIDEST),
        option.enable_long_distance_matching: True,  # or it overlooks most of a large base
        option.checksum_flag: True,
    }
    return data[:1] + zstd.compress(data, options=options, zstd_dict=_dictionary(base).as_prefix)


def _dictionary(base: bytes) -> zstd.ZstdDict:
    return zstd.ZstdDict(base, is_raw=True)
