"""Puts the API together: its routes, its docs page, and one shape for every error."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, include, path
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, ValidationError

from coordination.actions.answers import Outdated
from coordination.actions.submit import NeedsConsent
from coordination.errors import BadInput, NotFound, Refused
from coordination.plans.errors import PlanError
from coordination.results import reports
from dashboard.api import check_tests, files, fixing, judging, kept_checks, outputs, searching, team
from dashboard.api.auth import Token
from dashboard.api.routes import router


class LocalSwagger(Swagger):
    """The docs page, with its assets served from here.

    Ninja's own turns to a CDN unless ninja is an installed app.
    """

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        settings = self.settings | {"url": self.get_openapi_url(api, kwargs)}
        return render(request, "accounts/api_docs.html", {"settings": settings})


def for_either(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Opens a view of the API's description to people who are signed in, and to programs with a token."""

    def guarded(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated or Token("viewer")(request):
            return view(request)
        return unknown(request, AuthenticationError())

    return guarded


api = NinjaAPI(
    title="Wavecard",
    version="1",
    description="Make a token with `wavecard user token NAME`, and send it as `Authorization: Bearer TOKEN`.",
    urls_namespace="api",
    auth=Token("viewer"),
    docs=LocalSwagger({"deepLinking": False}),  # it nests a link in each button, which screen readers lose
    docs_decorator=for_either,
)
api.add_router("", router)
for module in (outputs, files, kept_checks, judging, check_tests, searching, fixing, team):
    api.add_router("", module.router)


@api.exception_handler(Refused)
def refused(request: HttpRequest, error: Refused) -> HttpResponse:
    body: dict[str, Any] = {"detail": str(error)}
    match error:
        case PlanError():
            body["problems"] = list(map(asdict, error.problems))
        case Outdated():
            body["successor"] = error.successor and reports.item(error.successor)
        case NeedsConsent():
            body = {"detail": f'{error.revision}\nNothing was changed. Agree with "yes": true.'}
            body |= {"redone": error.revision.redone, "dropped": error.revision.dropped}
            body["removed_files"] = error.revision.removed_files
            body |= {"recheck": error.revision.recheck.report(), "shown": str(error.revision.effect.extent)}
    status = 404 if isinstance(error, NotFound) else 422 if isinstance(error, BadInput) else 409
    return JsonResponse(body, status=status)


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    causes = (
        f"{'.'.join(map(str, each['loc'][2:] or each['loc'][-1:]))}: {each['msg']}." for each in error.errors
    )
    return JsonResponse({"detail": " ".join(causes)}, status=422)


@api.exception_handler(AuthenticationError)
def unknown(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    detail = "Send a token as `Authorization: Bearer TOKEN`."
    if request.headers.get("Authorization", "").lower().startswith("bearer "):
        detail = "This token is unknown, or was revoked."
    detail += " `wavecard user token NAME` makes one."
    return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})


@api.exception_handler(PermissionDenied)
def forbidden(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=403)


routes, app, namespace = api.urls
for route in routes:
    if isinstance(route, URLPattern) and route.name != "openapi-view":  # that is a page
        login_not_required(route.callback)  # the rest ask for a token
urlpatterns = [path("", include((routes, app), namespace))]
