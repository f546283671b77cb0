"""Requires a signed-in user for every page. There is no anonymous mode, since agents can reach loopback."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth import get_user
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import resolve
from django.utils.functional import SimpleLazyObject

from coordination.rules import limits
from dashboard import errors
from dashboard.accounts import links, tokens

View = Callable[..., HttpResponseBase]
FORM_BYTES = 16 * limits.KB
DOWNLOADS = ("results-zip", "results-table", "file")  # each has a call, at its path under /api/v1
UNSPENT_LINK = "unspent_link"  # in a session: the key of the link that opened it


class SignInRequired(LoginRequiredMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        request.user = SimpleLazyObject(lambda: _user(request))  # type: ignore[assignment]

    def process_view(self, request: HttpRequest, view_func: View, view_args: Any, view_kwargs: Any) -> Any:
        if refusal := super().process_view(request, view_func, view_args, view_kwargs):
            return refusal
        # The CSRF check reads a whole form into memory. Only people who are signed in may send a large one.
        large = int(request.headers.get("Content-Length") or 0) > FORM_BYTES
        if large and not request.user.is_authenticated and not getattr(view_func, "csrf_exempt", False):
            return errors.too_large(request.path, FORM_BYTES)
        return None

    def handle_no_permission(self, request: HttpRequest, view_func: View) -> Any:
        if _is_from_a_program(request):  # it would follow a redirect, and save the sign-in page
            return _answer_program(request)
        if "HX-Request" in request.headers:  # a redirect would replace the page, and what is typed in it
            return HttpResponse(status=401)
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")


def _is_from_a_program(request: HttpRequest) -> bool:
    """Says whether a token came with it. A proxy may add a token of its own to a browser's request."""
    secret = tokens.sent_with(request)
    browses = "text/html" in request.headers.get("Accept", "") or "HX-Request" in request.headers
    return secret is not None and (secret.startswith(tokens.PREFIX) or not browses)


def _answer_program(request: HttpRequest) -> HttpResponseBase:
    """Hands a download's address to its call, which checks the token. Any other page refuses it."""
    if request.resolver_match and request.resolver_match.view_name in DOWNLOADS:
        call = resolve(f"/api/v1{request.path_info}")
        response: HttpResponseBase = call.func(request, **call.kwargs)
        return response
    detail = "A token opens no page. The API is under /api/v1/, and /api/v1/openapi.json lists its calls."
    return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})


def _user(request: HttpRequest) -> AbstractBaseUser | AnonymousUser:
    """Returns the session's user, and spends the session's link when its cookie first comes back.

    So a fetch that keeps no cookie spends nothing.
    """
    if key := request.session.pop(UNSPENT_LINK, None):
        link = links.read(key)
        if not (link and link.spend()):
            request.session.flush()
    return get_user(request)
