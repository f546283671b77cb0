from django.urls import include, path

urlpatterns = [
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.pages.urls")),
]

handler400 = "dashboard.accounts.views.bad_request"
handler403 = "dashboard.accounts.views.forbidden"
