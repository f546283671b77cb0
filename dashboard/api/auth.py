from django.http import HttpRequest
from ninja.security import HttpBearer

from coordination.models import User
from dashboard.accounts import roles, tokens


class Token(HttpBearer):
    """Authenticates a request by its token, and demands a role, before the request's body is read."""

    def __init__(self, role: roles.Role) -> None:
        super().__init__()
        self.role = role

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := tokens.holder(token):
            request.user = user
            roles.demand(request, self.role)
        return user
