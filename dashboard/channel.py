"""Words the errors that the web server answers by itself, before Django sees the request.

Waitress has no public hook for this, so pyproject.toml pins its version.
"""

from typing import Any

from waitress.channel import HTTPChannel
from waitress.task import ErrorTask

from dashboard import errors


class ExplainedError(ErrorTask):
    def execute(self) -> None:
        request: Any = self.request  # the stubs take it for its error
        error, path = request.error, getattr(request, "path", "")  # parsing may have failed before the path
        if error.code == 413:
            response = errors.too_large(path, self.channel.adj.max_request_body_size)
        else:
            response = errors.failure(path, error.code, error.reason, error.body)
        self.status = f"{error.code} {error.reason}"
        self.response_headers = list(response.items())
        self.set_close_on_finish()
        self.content_length = len(response.content)
        self.write(response.content)


class Channel(HTTPChannel):
    error_task_class = ExplainedError
