from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from coordination import models
from dashboard.accounts import roles
from dashboard.accounts.views import ChangePassword
from dashboard.admin import history, team, work


class Site(admin.AdminSite):
    site_header = site_title = "Wavecard admin"
    index_title = "Orders and their evidence"

    def has_permission(self, request: HttpRequest) -> bool:
        return roles.may(request, "viewer")

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Redirects to the index. There is one way to sign in, and whoever gets here has taken it."""
        return redirect("admin:index")

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return ChangePassword.as_view()(request)


site = Site()
site.disable_action("delete_selected")
site.register(models.Job, work.JobAdmin)
site.register(models.Wave, work.WaveAdmin)
site.register(models.Order, work.OrderAdmin)
site.register(models.Attempt, work.AttemptAdmin)
site.register(models.Check, work.CheckAdmin)
site.register(models.Item, history.ItemAdmin)
site.register(models.Sample, history.SampleAdmin)
site.register(models.Decision, history.DecisionAdmin)
site.register(models.Event, history.EventAdmin)
site.register(models.RecordVersion, team.RecordVersionAdmin)
site.register(models.Note, team.NoteAdmin)
