"""The views that sign in by password or by link, and change a password."""

import logging
import re
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UsernameField
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.forms import TextInput
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from coordination.models import User
from dashboard.accounts import links, people, visitors
from dashboard.accounts.links import Link
from dashboard.accounts.middleware import UNSPENT_LINK
from dashboard.accounts.visitors import Sender
from dashboard.errors import notice
from dashboard.parameters import own_address

logger = logging.getLogger(__name__)

BACKEND = "django.contrib.auth.backends.ModelBackend"


class SignInForm(AuthenticationForm):
    # Django's takes any length, and the table of failures does not.
    username = UsernameField(max_length=150, widget=TextInput({"autofocus": True}))

    def clean_username(self) -> str:
        """Returns the account's own spelling, so that all spellings share its count of wrong passwords."""
        typed: str = self.cleaned_data["username"]
        user = people.named(typed)
        return user.username if user else typed


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if is_cross_site(request):  # a form would replace the CSRF cookie under other tabs
            return notice(200, "You followed a link from another site", "", onward=next_page(request))
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        with_password = User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
        others = User.objects.exclude(username=links.owner_name())
        ways = {"passwords": with_password.exists(), "company": bool(settings.WAVECARD_OIDC)}
        return super().get_context_data(team=others.exists(), **ways, **kwargs)


class ChangePassword(PasswordChangeView):
    template_name = "accounts/password.html"

    def form_valid(self, form: PasswordChangeForm) -> HttpResponse:
        people.change_password(form.user, form.cleaned_data["new_password1"])
        update_session_auth_hash(self.request, form.user)
        messages.success(self.request, "Your password is changed, and your other browsers are signed out.")
        return redirect("inbox")


@login_not_required
@never_cache
@csrf_exempt  # the key is the secret, and a new CSRF cookie could void the forms in other tabs
@require_http_methods(["GET", "POST"])
def open_link(request: HttpRequest, key: str) -> HttpResponse:
    link = links.read(key)
    if link and link.user == request.user:  # signing in again would void the forms in other tabs
        link.spend()
        return HttpResponseRedirect(next_page(request))
    if not link or not link.usable:
        return _dead_link(request, link)
    if refusal := _refuse_agents(request, link):
        return refusal
    if request.user.is_authenticated:
        return _switch_account(request, link)
    if is_cross_site(request) or (request.method == "GET" and visitors.needs_button(request)):
        return render(request, "accounts/link.html", {"link": link})
    if request.method == "POST":
        return _spend(request, link)
    login(request, link.user, BACKEND)
    request.session[UNSPENT_LINK] = key
    return HttpResponseRedirect(next_page(request))


def locked_out(request: HttpRequest, response: HttpResponse, credentials: object) -> HttpResponse:
    advice = "Try again in 15 minutes, or ask whoever runs Wavecard for a link from:"
    return notice(429, "Too many wrong passwords", advice, _login_command(request.POST.get("username", "")))


def _switch_account(request: HttpRequest, link: Link) -> HttpResponse:
    """Replaces a session only once the person has seen whose it is."""
    if request.POST.get("instead_of") == request.user.get_username():
        return csrf_protect(_spend)(request, link)
    return render(request, "accounts/link.html", {"link": link, "onward": next_page(request)}, status=409)


def _spend(request: HttpRequest, link: Link) -> HttpResponse:
    if not link.spend():
        return _dead_link(request, link)
    login(request, link.user, BACKEND)
    return HttpResponseRedirect(next_page(request))


def _dead_link(request: HttpRequest, link: Link | None) -> HttpResponse:
    cause = "This one is cut short, or was not made with the server's secret key."
    if link:
        cause = f"This one was for {link.user}. A new password, or disabling the account, also ends it."
    still = f" You are still signed in as {request.user}." if request.user.is_authenticated else ""
    advice = f"A link works once, for 15 minutes. {cause}{still} For a new one, run this where Wavecard runs:"
    command = _login_command(link.user.username if link else "")
    onward = next_page(request) if still or is_cross_site(request) else ""
    return notice(403, "This link does not sign you in", advice, command, onward)


def _refuse_agents(request: HttpRequest, link: Link) -> HttpResponse | None:
    """Turns away an agent and, for a link that an agent may have read, whoever could be one."""
    sender = visitors.sender(request)
    if sender is Sender.AGENT:
        logger.warning("An agent or a check opened a sign-in link of %s, and was refused.", link.user)
        return notice(403, "Agents cannot sign in", "A sign-in link is for a person.")
    if link.logged and sender is not Sender.LOCAL:
        advice = (
            "It was printed to a file or a pipe, which agents may read. So it takes no tunnel, proxy or "
            "other user. For a link that does, run this where Wavecard runs:"
        )
        command = _login_command(link.user.username)
        return notice(403, "This link works only on Wavecard's own machine", advice, command)
    return None


def _login_command(name: str) -> str:
    """Returns the command that prints a sign-in link for `name`, which may be anyone's text.

    It always names someone, since the bare command signs in an operator.
    """
    plain = re.fullmatch(r"[\w.@+][\w.@+-]{0,149}", name)
    return f"wavecard login {name if plain else 'NAME'}"


def is_cross_site(request: HttpRequest) -> bool:
    """Says whether the browser has held back our cookies, so that someone may be signed in after all."""
    return request.headers.get("Sec-Fetch-Site") == "cross-site"


def next_page(request: HttpRequest) -> str:
    return own_address(request.GET.get("next", ""), reverse("inbox"))
