"""Run Wavecard's jobs from Python, on this machine or on a server. Only the names here are public."""

from wavecard._errors import Error, NeedsConsent
from wavecard._job import Job, run

__all__ = ["Error", "Job", "NeedsConsent", "run"]
