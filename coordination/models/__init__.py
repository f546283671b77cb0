"""The stored state. Models hold facts and read them; the layers above change them."""

from coordination.models.cards import Batch, Decision, Item, Sample
from coordination.models.check_tests import CheckTest
from coordination.models.history import Blob, Event
from coordination.models.jobs import Agent, Job, Step, Wave
from coordination.models.orders import Attempt, Check, Order
from coordination.models.people import User, Worker
from coordination.models.routes import Route
from coordination.models.summaries import Summary, SummaryBody
from coordination.models.team import Note, RecordVersion

__all__ = [
    "Agent",
    "Attempt",
    "Batch",
    "Blob",
    "Check",
    "CheckTest",
    "Decision",
    "Event",
    "Item",
    "Job",
    "Note",
    "Order",
    "RecordVersion",
    "Route",
    "Sample",
    "Step",
    "Summary",
    "SummaryBody",
    "User",
    "Wave",
    "Worker",
]
