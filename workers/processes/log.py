"""Keeps what an attempt printed, bounded in size and with secrets masked."""

import json
import threading
from collections.abc import Iterable

from coordination.rules.limits import LOG_END_BYTES

MASK = b"***"
SHORTEST_SECRET = 4  # masking a placeholder key such as "x" would leave nothing to read
TELLING_START = 8  # this much of a secret is masked while its rest has yet to be written


class Log:
    """Keeps the first and the last bytes as written, and masks on reading, so a flood costs no search."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        values = [value for secret in secrets if len(value := secret.strip()) >= SHORTEST_SECRET]
        self._secrets = {_bytes(form) for value in values for form in (value, json.dumps(value)[1:-1])}
        # Each end keeps a margin, to recognise a secret that lies across the cut.
        self._margin = max(map(len, self._secrets), default=0)
        self._room = LOG_END_BYTES + self._margin
        self._head = bytearray()
        self._rest = bytearray()
        self._size = 0
        self._lock = threading.Lock()

    def write(self, data: bytes | str) -> None:
        data = _bytes(data) if isinstance(data, str) else data
        with self._lock:
            self._size += len(data)
            free = self._room - len(self._head)
            self._head += data[:free]
            self._rest += data[max(free, len(data) - self._room) :]
            del self._rest[: -self._room]

    def text(self) -> str:
        with self._lock:
            kept, left_out = bytes(self._head + self._rest), self._size - 2 * LOG_END_BYTES
        if left_out <= 0:
            return self._show(kept, 0, len(kept))
        start = self._show(kept, 0, LOG_END_BYTES)
        end = self._show(kept, len(kept) - LOG_END_BYTES, len(kept))
        return f"{start}\n[{left_out:,} bytes left out]\n{end}"

    def tail(self, size: int) -> str:
        """Returns the last `size` bytes, and at most what a log keeps of its end."""
        size = min(size, LOG_END_BYTES)
        with self._lock:
            kept = bytes(self._head + self._rest)
        return self._show(kept, max(len(kept) - size, 0), len(kept))

    def mask(self, text: str) -> str:
        data = _bytes(text)
        return self._show(data, 0, len(data))

    def _show(self, data: bytes, start: int, end: int) -> str:
        pieces = []
        for first, last in sorted(self._spans(data, max(start - self._margin, 0), end + self._margin)):
            if last > start and first < end:
                pieces += [data[start:first], MASK]
                start = last
        pieces.append(data[start:end])
        return b"".join(pieces).decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")

    def _spans(self, data: bytes, start: int, end: int) -> Iterable[tuple[int, int]]:
        for secret in self._secrets:
            opening = secret[:TELLING_START]
            at = start - 1
            while (at := data.find(opening, at + 1, end)) >= 0:
                found = data[at : at + len(secret)]
                if secret.startswith(found):  # the whole secret, or its start at the very end
                    yield at, at + len(found)


def _bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half a surrogate pair, as JSON from a model can hold
        return text.encode(errors="replace")
