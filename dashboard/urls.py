from django.urls import include, path

from dashboard.admin.site import site

urlpatterns = [
    path("admin/", site.urls),
    path("api/v1/", include("dashboard.api.urls")),
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.monitoring.urls")),
    path("", include("dashboard.pages.urls")),
]

handler400 = "dashboard.errors.bad_request"
handler403 = "dashboard.errors.forbidden"
handler404 = "dashboard.errors.not_found"
handler500 = "dashboard.errors.server_error"
