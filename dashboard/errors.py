"""Says why a request failed: as JSON to the API's callers, and as a page to everyone else."""

import sys
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import escape_leading_slashes
from django.views import defaults

from coordination.db import database

API = "/api/"


def notice(status: int, title: str, advice: str, command: str = "", onward: str = "") -> HttpResponse:
    """Renders a page that needs neither a session nor the database."""
    context = {"title": title, "advice": advice, "command": command, "onward": onward}
    return HttpResponse(render_to_string("accounts/notice.html", context), status=status)


def failure(path: str, status: int, title: str, advice: str, onward: str = "") -> HttpResponse:
    if path.startswith(API):
        return JsonResponse({"detail": f"{title}. {advice}"}, status=status)
    return notice(status, title, advice, onward=onward)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        advice = "To serve the dashboard under this name, set WAVECARD_URL to its address."
        return failure(request.path, 400, "This is not the dashboard's address", advice)
    megabytes, files = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20, settings.DATA_UPLOAD_MAX_NUMBER_FILES
    advice = f"It is malformed, or over the limit of {megabytes} MB and {files:,} files."
    return failure(request.path, 400, "This request cannot be read", advice)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = f"Nothing was changed. Go back, copy what you typed, and reload the page. ({reason})"
    return failure(request.path, 403, "This form is out of date, or came from another site", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = str(exception) or "Your role does not allow it."
    return failure(request.path, 403, "You may not do this", advice, reverse("inbox"))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith(API):
        return failure(request.path, 404, "There is no such call", "/api/v1/openapi.json lists them.")
    return defaults.page_not_found(request, exception)


def too_large(path: str, limit: int) -> HttpResponse:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
    return failure(path, 413, "This request is too large", f"The limit is {size}. Nothing was changed.")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), database.DOWN):
        return _no_database(request)
    advice = "The server's log has the cause. If you were changing something, look whether it took effect."
    return failure(request.path, 500, "Wavecard ran into an error of its own", advice, reverse("inbox"))


def _no_database(request: HttpRequest) -> HttpResponse:
    advice = "Wavecard goes on by itself once it is back."
    if request.method == "GET":
        advice, onward = f"{advice} Try again in a moment.", escape_leading_slashes(request.get_full_path())
    else:
        advice, onward = (
            f"{advice} Look whether what you sent took effect, before you send it again.",
            reverse("inbox"),
        )
    response = failure(request.path, 503, "The database does not answer", advice, onward)
    response["Retry-After"] = "5"
    response["Wavecard-Database"] = "down"  # a proxy gives 503 too, when the server itself is gone
    return response


class ExplainErrors:
    """Gives words to the errors that reach no handler, and keeps an outage from tying up every thread."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.outage = False

    def __call__(self, request: HttpRequest) -> HttpResponse:
        # The pool waits 15 s for a connection. Once one request has done so in vain, the rest need not.
        if self.outage and request.path != reverse("health"):
            if not database.answers():
                return _no_database(request)
            self.outage = False
        response = self.get_response(request)
        if "Wavecard-Database" in response:
            self.outage = True
        if isinstance(response, HttpResponseNotAllowed):
            allowed = response["Allow"]
            title, advice = f"This address takes no {request.method}", f"It takes {allowed}."
            response = failure(request.path, 405, title, f"{advice} Nothing was changed.", reverse("inbox"))
            response["Allow"] = allowed
        return response
