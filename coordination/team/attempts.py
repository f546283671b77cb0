from django.utils import timezone

from coordination.errors import BadInput, Refused
from coordination.models import Attempt
from coordination.rules import limits


def live(attempt_id: int) -> Attempt:
    """Returns the running attempt, or refuses one that was stopped. Call it under the lock.

    The lease fences what an agent shares, as it fences its hand-in.
    """
    attempts = Attempt.objects.live().filter(pk=attempt_id, stop="")
    if attempt := attempts.select_related("job", "agent", "order__job", "order__step__wave").first():
        attempts.update(heard_at=timezone.now())  # one that shares something is not stalled
        return attempt
    raise Refused("This attempt has been stopped.")


def check_size(what: str, size: int) -> None:
    if size > limits.SHARED_BYTES:
        raise BadInput(f"{what} holds at most {limits.SHARED_BYTES // limits.KB} KB. Put more in a file.")
