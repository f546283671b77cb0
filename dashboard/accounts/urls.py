from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.accounts import links, oidc, views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="sign-in"),
    path(f"{links.PREFIX}<key>/", views.open_link, name="sign-in-link"),
    path("oidc/start/", oidc.start, name="oidc-start"),
    path("oidc/callback/", oidc.callback, name="oidc-callback"),
    path("oidc/finish/", oidc.finish, name="oidc-finish"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]
