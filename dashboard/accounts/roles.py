"""Viewers read, reviewers also answer, and operators also steer and submit."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, Literal, ParamSpec, TypeVar

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from coordination.models import User

Role = Literal["viewer", "reviewer", "operator"]
Request = TypeVar("Request", bound=HttpRequest)
Rest = ParamSpec("Rest")
Response = TypeVar("Response")


def may(request: HttpRequest, role: Role) -> bool:
    return isinstance(request.user, User) and request.user.may(role)


def requires(
    role: Role,
) -> Callable[
    [Callable[Concatenate[Request, Rest], Response]], Callable[Concatenate[Request, Rest], Response]
]:
    """For a view, or an operation of the API. It leaves `role` on the view, for the test of every route."""

    def decorate(
        view: Callable[Concatenate[Request, Rest], Response],
    ) -> Callable[Concatenate[Request, Rest], Response]:
        @wraps(view)
        def guarded(request: Request, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Response:
            if not may(request, role):
                raise PermissionDenied(f"This takes the role of {role}, which {request.user} does not have.")
            return view(request, *args, **kwargs)

        vars(guarded)["role"] = role
        return guarded

    return decorate
