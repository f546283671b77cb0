from django.urls import path

from dashboard.monitoring import views

urlpatterns = [
    path("health", views.health, name="health"),
    path("metrics", views.metrics, name="metrics"),
    path("workers/", views.workers, name="workers"),
]
