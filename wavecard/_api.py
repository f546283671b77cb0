"""Calls the HTTP API, for a job on this machine and for one on a server alike."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from wavecard._errors import Error, refusal

SILENCE = 900  # seconds. A submit runs its changed checks before it replies.


class Unreachable(Error):
    """The server gave no answer, or cannot give one just now."""


@dataclass(frozen=True)
class Api:
    url: str
    token: str = field(repr=False)
    direct: bool = False  # past any proxy that the environment names

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Returns the reply to a GET or, with a body, to a POST."""
        with self.open(path, body) as response:
            if response.headers.get_content_type() != "application/json":
                raise Error(f"{self.url} does not reply as Wavecard does. Is that the dashboard's address?")
            return json.loads(response.read())

    @contextmanager
    def open(self, path: str, body: Mapping[str, Any] | None = None) -> Iterator[HTTPResponse]:
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}/api/v1/{path}", data, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        opener = build_opener(ProxyHandler({} if self.direct else None))
        try:
            response = opener.open(request, timeout=SILENCE)
        except HTTPError as error:
            with error:
                raise self._explained(error) from None
        except (OSError, HTTPException) as error:
            raise Unreachable(f"{self.url} does not answer: {getattr(error, 'reason', error)}") from None
        with response:
            if response.url != request.full_url:  # as a proxy's sign-in page would be
                raise Error(f"{self.url} leads on to {response.url}. Give the dashboard's own address.")
            try:
                yield response
            except (ConnectionError, TimeoutError, HTTPException) as error:
                raise Unreachable(f"{self.url} broke off its reply: {error}") from None

    def _explained(self, error: HTTPError) -> Error:
        try:
            found = refusal(json.loads(error.read()))
        except (ValueError, KeyError, TypeError):
            found = Error(f"{self.url} gave {error.code} {error.reason}. Is that the dashboard's address?")
        return Unreachable(found) if error.code in (502, 503, 504) else found
