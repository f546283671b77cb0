"""Requires a signed-in user for every page. There is no anonymous mode, since agents can reach loopback."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth import get_user
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.functional import SimpleLazyObject

from coordination.rules import limits
from dashboard import errors
from dashboard.accounts import links

View = Callable[..., HttpResponseBase]
FORM_BYTES = 16 * limits.KB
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
        if "HX-Request" in request.headers:  # a redirect would replace the page, and what is typed in it
            return HttpResponse(status=401)
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")


def _user(request: HttpRequest) -> AbstractBaseUser | AnonymousUser:
    """Returns the session's user, and spends the session's link when its cookie first comes back.

    So a fetch that keeps no cookie spends nothing.
    """
    if key := request.session.pop(UNSPENT_LINK, None):
        link = links.read(key)
        if not (link and link.spend()):
            request.session.flush()
    return get_user(request)
