"""There is no anonymous mode, since agents can reach loopback."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django_htmx.middleware import HtmxDetails


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]) -> Any:
        if htmx := HtmxDetails(request):  # it would follow a redirect, and swap the form into the page
            sign_in = redirect_to_login(htmx.current_url_abs_path or "/")
            return HttpResponse(status=401, headers={"HX-Redirect": sign_in.url})
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
