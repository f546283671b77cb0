"""Fails an output with a value that is not in its message. It cannot tell whether it is the right one."""

import json
import os
import re
import sys
from pathlib import Path

message = os.environ["WAVECARD_VAR_ROW_MESSAGE"]
order = json.loads(Path(os.environ["WAVECARD_OUTPUT"]).read_text(encoding="utf-8"))
faults = [
    f"The {key} {value!r} is not in the message."
    for key, value in order.items()
    if not re.search(rf"\b{re.escape(str(value))}(e?s)?\b", message, re.IGNORECASE)
]
sys.exit("\n".join(faults) or 0)
