"""Writes what an agent says and does into the log, as lines that a person can read."""

import json

from workers.processes.log import Log

CALL_WIDTH = 300
RESULT_WIDTH = 1500


def say(log: Log, text: str) -> None:
    if text.strip():
        log.write(_clean(text).strip() + "\n")


def call(log: Log, tool: str, arguments: object) -> None:
    if isinstance(arguments, dict):
        arguments = " ".join(f"{name}={_value(log, value)}" for name, value in arguments.items())
    say(log, f"> {tool} {_clip(log, str(arguments or ''), 3 * CALL_WIDTH)}")


def result(log: Log, text: str, failed: bool = False) -> None:
    margin = "  ! " if failed else "    "
    log.write("".join(f"{margin}{line}\n" for line in _clip(log, text, RESULT_WIDTH).strip().splitlines()))


def _value(log: Log, value: object) -> str:
    return json.dumps(_clip(log, value, CALL_WIDTH) if isinstance(value, str) else value, ensure_ascii=False)


def _clip(log: Log, text: str, width: int) -> str:
    text = log.mask(_clean(text))  # first, since a secret that is cut in two is no longer recognised
    return text if len(text) <= width else f"{text[:width]}… ({len(text):,} characters)"


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()
