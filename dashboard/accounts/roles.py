"""Checks a user's role. Viewers read, reviewers also answer, and operators also steer and submit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from coordination.models import User

Role = Literal["viewer", "reviewer", "operator"]
View = TypeVar("View", bound=Callable[..., Any])


def may(request: HttpRequest, role: Role) -> bool:
    return isinstance(request.user, User) and request.user.may(role)


def demand(request: HttpRequest, role: Role) -> None:
    if not may(request, role):
        raise PermissionDenied(f"This takes the role of {role}, which {request.user} does not have.")


def requires(role: Role) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            demand(request, role)
            return view(request, *args, **kwargs)

        return cast(View, guarded)

    return decorate
