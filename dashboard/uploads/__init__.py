"""Turns a plan and files that came over HTTP into a submission."""

from dashboard.uploads.preparing import Upload, prepare, start
from dashboard.uploads.scratch import read
from dashboard.uploads.targets import NAMELESS, Target, discard, find_target, plan_text

__all__ = ["NAMELESS", "Target", "Upload", "discard", "find_target", "plan_text", "prepare", "read", "start"]
