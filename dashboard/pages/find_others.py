"""Finds the other outputs of a step that have the fault of one."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect


def find_others(request: HttpRequest, name: str, step: str) -> HttpResponse:
    return redirect("results", name, step)
