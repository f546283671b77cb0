from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.accounts import links, views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="sign-in"),
    path(f"{links.PREFIX}<key>/", views.open_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]
