"""Reports a search for the outputs that share a fault, as the command line and the API give it."""

from typing import Any

from coordination.review.searches import Hit, Search


def report(search: Search) -> dict[str, Any]:
    sentences = (search.sentence, search.like_sentence, search.agreement_sentence)
    return {
        "job": search.step.job.name,
        "step": search.step.name,
        "text": " ".join(filter(None, sentences)),
        "outputs": len(search.outputs),
        "answered": search.answered,
        "under_way": len(search.under_way),
        "matches": list(map(_hit, search.matches)),
        "unknown": list(map(_hit, search.unknown)),
        "finds_like": search.finds_like and search.finds_like.matches,
        "judged": len(search.compared),
        "agreed": sum(search.compared.values()),
    }


def _hit(hit: Hit) -> dict[str, Any]:
    return {"id": hit.key, "output": hit.attempt_id, "why": hit.why}
