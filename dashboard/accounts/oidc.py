"""The views that sign in through a company's OpenID Connect provider."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from joserfc.errors import JoseError
from requests import RequestException

from coordination.errors import BadInput, Refused
from coordination.rules.text import trimmed
from dashboard.accounts import identities
from dashboard.accounts.views import BACKEND, is_cross_site, next_page
from dashboard.environment import Oidc
from dashboard.errors import notice

logger = logging.getLogger(__name__)

SESSION = 12 * 3600  # seconds, after which the provider is asked for the person's groups again
NEXT = "oidc_next"  # in a session: the page to go on to


def _step(view: Callable[[HttpRequest, Oidc], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Makes a view a step of signing in, whose failures become pages that name their cause."""

    @wraps(view)
    def step(request: HttpRequest) -> HttpResponse:
        if not settings.WAVECARD_OIDC:
            raise Http404
        try:
            return view(request, settings.WAVECARD_OIDC)
        except RequestException as error:
            return _failed(502, f"The sign-in provider does not answer: {error}")
        except (AuthlibBaseError, JoseError) as error:
            return _failed(403, f"The provider's answer was refused: {error}")
        except (BadInput, Refused) as error:
            return _failed(403, str(error))

    return login_not_required(never_cache(require_GET(step)))


@_step
def start(request: HttpRequest, oidc: Oidc) -> HttpResponse:
    if is_cross_site(request):  # a new session would replace the one that the browser has held back
        return _again_from_here(request.get_full_path())
    request.session[NEXT] = next_page(request)
    site = settings.WAVECARD_URL or request.build_absolute_uri("/").rstrip("/")
    response: HttpResponse = _client(oidc).authorize_redirect(request, site + reverse("oidc-callback"))
    return response


@_step
def callback(request: HttpRequest, oidc: Oidc) -> HttpResponse:
    return _again_from_here(f"{reverse('oidc-finish')}?{request.GET.urlencode()}")


@_step
def finish(request: HttpRequest, oidc: Oidc) -> HttpResponse:
    client = _client(oidc)
    audience = {"aud": {"essential": True, "values": [oidc.client_id]}}
    token = client.authorize_access_token(request, claims_options=audience)
    if not (claims := token.get("userinfo")):
        raise Refused("The provider sent no ID token.")
    if oidc.groups_claim not in claims and client.server_metadata.get("userinfo_endpoint"):
        claims = {**client.userinfo(token=token), **claims}
    onward = request.session.pop(NEXT, reverse("inbox"))
    login(request, identities.account_for(oidc, claims, request.user), BACKEND)
    request.session.set_expiry(SESSION)
    return HttpResponseRedirect(onward)


def _client(oidc: Oidc) -> Any:
    return OAuth().register(
        "company",
        client_id=oidc.client_id,
        client_secret=oidc.client_secret or None,
        server_metadata_url=f"{oidc.issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": oidc.scopes, "code_challenge_method": "S256", "default_timeout": 15},
    )


def _again_from_here(url: str) -> HttpResponse:
    """Has the browser go on from a page of ours. It sends our cookies with no request from another site."""
    response = notice(200, "Signing you in", "", onward=url)
    response["Refresh"] = f"0; url={url}"
    return response


def _failed(status: int, cause: str) -> HttpResponse:
    logger.warning("A sign-in through the provider failed. %r", cause := trimmed(cause, 500))
    return notice(status, "You are not signed in", cause, onward=reverse("sign-in"))
