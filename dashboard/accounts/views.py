"""Signing in, and the pages that say why a request was turned away."""

from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.views import LoginView
from django.core.exceptions import DisallowedHost
from django.forms import TextInput
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from coordination.models import User
from dashboard.accounts import links


class SignInForm(AuthenticationForm):
    # Django's takes any length, and the table of failures does not.
    username = UsernameField(max_length=150, widget=TextInput({"autofocus": True}))


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.headers.get("Sec-Fetch-Site") == "cross-site":
            # The browser has held back our cookies. A form would replace the CSRF one under other tabs.
            return _notice(200, "You followed a link from another site", "", onward=_next(request))
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        with_password = User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
        return super().get_context_data(passwords=with_password.exists(), **kwargs)


@login_not_required
@never_cache
@require_GET
def open_link(request: HttpRequest, key: str) -> HttpResponse:
    user = links.redeem(key)
    if user and user != request.user:  # signing in again would void the forms in other tabs
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    if not request.user.is_authenticated:
        advice = (
            "A link works once, for 15 minutes, and only if it was made with the server's secret key. "
            "For a new one, run this where the server runs:"
        )
        return _notice(403, "This link does not sign you in", advice, command="wavecard login")
    return HttpResponseRedirect(_next(request))


def locked_out(request: HttpRequest, response: HttpResponse, credentials: object) -> HttpResponse:
    advice = "Try again in 15 minutes, or ask whoever runs Wavecard for a link from:"
    return _notice(429, "Too many wrong passwords", advice, command="wavecard login")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Nothing was changed. Go back, copy what you typed, and reload the page."
    return _notice(403, "This form is out of date, or came from another site", f"{advice} ({reason})")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _notice(403, "You may not do this", str(exception), onward=reverse("inbox"))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        advice = "To serve the dashboard under this name, set WAVECARD_URL to its address."
        return _notice(400, "This is not the dashboard's address", advice)
    megabytes, files = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20, settings.DATA_UPLOAD_MAX_NUMBER_FILES
    advice = f"It is malformed, or over the limit of {megabytes} MB and {files:,} files."
    return _notice(400, "This request cannot be read", advice)


def _next(request: HttpRequest) -> str:
    wanted = request.GET.get("next", "")
    safe = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if safe else reverse("inbox")


def _notice(status: int, title: str, advice: str, command: str = "", onward: str = "") -> HttpResponse:
    context = {"title": title, "advice": advice, "command": command, "onward": onward}
    return HttpResponse(render_to_string("accounts/notice.html", context), status=status)
