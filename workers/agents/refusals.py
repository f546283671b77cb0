"""Decides what a provider's refusal means, for a model's API and an agent CLI alike.

There are three answers: wait and send it again, fail this order, or stop the agent with an item.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from coordination.rules.outcomes import Ending, Outcome
from workers.agents.outcomes import TAIL

WAIT, FAIL, STOP = Outcome.OUTAGE, Outcome.FAILED, Outcome.BROKEN
PATIENCE = 300  # seconds that an attempt waits for one request, after which the outage is the worker's
NO_ANSWER = 0  # in place of a status


class Rule(NamedTuple):
    outcome: Outcome
    cause: str
    statuses: Sequence[int]  # that mean this; the first stands in for a missing one
    words: str = ""  # that mean this where the status is missing, or is one of `despite`
    despite: Sequence[int] = ()
    fix: str = ""


# The first rule that fits decides. Those whose words overrule a status come before that status's own.
RULES = (
    Rule(
        FAIL,
        "The provider's moderation refused the input",
        statuses=(),
        words=r"\bflagged|content[_ ](policy|filter)|usage policy",
        despite=(400, 403),
    ),
    Rule(
        FAIL,
        "The request is too large for the model or the account",
        statuses=(413,),
        words=r"request too large|(prompt|input) is too long|context[_ ](length|window|size)",
        despite=(400, 429, 500),
    ),
    Rule(
        FAIL,
        "The model cannot look at images",
        statuses=(),
        words=r"image input is not supported|support image input",
        despite=(400, 404, 500),  # llama.cpp answers 500, which would be waited out for ever
        fix="Give scans and images to a model that can.",
    ),
    Rule(
        STOP,
        "The account has no credit or quota left",
        statuses=(402,),
        words=r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance|out of (usage )?credits"
        r"|out of extra usage|credits are depleted|billing_(not_active|hard_limit|error)"
        r"|quota exceeded.*limit: 0\b"  # Google, for a model that the account's plan leaves out
        r"|spend(ing)?[_ ](cap|limit)|upgrade to plus|specified api usage limits|key limit exceeded"
        r"|(daily|per day) quota|quota exceeded\. check your plan"
        # OpenAI's words for an empty account. Google says the same of a minute's limit, and adds more.
        r"|exceeded your current quota(?!.*(rate-limits|retry in|resource_exhausted))",
        despite=(400, 403, 429),
        fix="Add credit or raise the limit at the provider.",
    ),
    Rule(
        STOP,
        "The provider refused the key or login ({status})",
        statuses=(401, 403),
        words=r"not logged in|(log|sign) ?in again|api key (is )?(not valid|missing)|invalid api key",
        despite=(400,),
        fix="{sign_in}",
    ),
    Rule(
        STOP,
        "The provider does not know the model ({status})",
        statuses=(404,),
        words=r"model not found|model.{0,80} (does|may) not exist|not a valid model"
        r"|model identifier is invalid",
        despite=(400,),
        fix="Correct the agent's model or base_url in the plan.",
    ),
    Rule(
        WAIT,
        "The provider answered {status}",
        statuses=(429, 408, 409),
        words=r"(usage|rate|session|weekly)[_ ]limit|hit your limit|quota",
    ),
    Rule(
        WAIT,
        "The provider answered {status}",
        statuses=(503, *range(500, 600)),
        words=r"high demand|overloaded|at capacity",
    ),
    Rule(
        WAIT,
        "The provider could not be reached",
        statuses=(NO_ANSWER,),
        words=r"connection (error|refused|failed)|(unable to|cannot) connect|fetch failed"
        r"|error sending request|stream disconnected|waiting for network|request timed out",
    ),
    Rule(FAIL, "The provider rejected the request ({status})", statuses=range(300, 500)),
)


def judge(status: int | None, message: str, sign_in: str, retry_after: float | None = None) -> Ending | None:
    """Returns the ending for a refusal, or None if neither its status nor its words show that it is one."""
    message = message[:TAIL]
    for rule in RULES:
        heeded = rule.words and (status is None or status in rule.despite)
        if status in rule.statuses or (heeded and re.search(rule.words, message, re.IGNORECASE | re.DOTALL)):
            cause = rule.cause.format(status=status or next(iter(rule.statuses), ""))
            reason = f"{cause}. {rule.fix.format(sign_in=sign_in)}".strip()
            return Ending(
                rule.outcome, f"{reason}\n{message}", cause, retry_after if rule.outcome == WAIT else None
            )
    return None
