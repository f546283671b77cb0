from django.urls import path

from dashboard.pages import cards, downloads, fixing, inbox, jobs, new_job, notes, orders, plans, records
from dashboard.pages.results import views as results

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("new/", new_job.new_job, name="new-job"),
    path("jobs/", jobs.jobs, name="jobs"),
    path("jobs/<str:name>/", jobs.job, name="job"),
    path("jobs/<str:name>/history/", jobs.history, name="history"),
    path("jobs/<str:name>/plan/", plans.plan, name="plan"),
    path("jobs/<str:name>/change/", new_job.change_job, name="change-job"),
    path("jobs/<str:name>/steer/", jobs.steer, name="steer"),
    path("jobs/<str:name>/limits/", jobs.limits, name="limits"),
    path("jobs/<str:name>/results.zip", downloads.results, name="results-zip"),
    path("jobs/<str:name>/steps/<str:step>/", results.results, name="results"),
    path("jobs/<str:name>/waves/<int:number>/", cards.card, name="card"),
    path("jobs/<str:name>/orders/<int:pk>/", orders.order, name="order"),
    path("jobs/<str:name>/orders/<int:pk>/steer/", orders.steer, name="steer-order"),
    path("jobs/<str:name>/orders/<int:pk>/fix/", fixing.fix, name="fix"),
    path("jobs/<str:name>/orders/<int:pk>/attempts/<int:number>/", orders.attempt, name="attempt"),
    path("jobs/<str:name>/records/<str:record>/", records.record, name="record"),
    path("jobs/<str:name>/records/<str:record>/write/", records.write, name="write-record"),
    path("jobs/<str:name>/messages/", notes.job_messages, name="messages"),
    path("jobs/<str:name>/messages/send/", notes.send, name="send"),
    path("jobs/<str:name>/notes/", notes.job_notes, name="notes"),
    path("jobs/<str:name>/notes/<int:pk>/keep/", notes.keep, name="keep-lesson"),
    path("lessons/", notes.lessons, name="lessons"),
    path("lessons/<int:pk>/retire/", notes.retire, name="retire-lesson"),
    path("items/<int:pk>/answer/", cards.answer, name="answer"),
    path("samples/<int:pk>/verdict/", cards.verdict, name="verdict"),
    path("files/<str:token>/", downloads.file, name="file"),
]
