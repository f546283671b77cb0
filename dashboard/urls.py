from django.urls import include, path

from dashboard.admin.site import site

urlpatterns = [
    path("admin/", site.urls),
    path("api/v1/", include("dashboard.api.urls")),
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.monitoring.urls")),
    path("", include("dashboard.pages.urls")),
]

handler400 = "dashboard.accounts.views.bad_request"
handler403 = "dashboard.accounts.views.forbidden"
