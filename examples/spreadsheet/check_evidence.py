"""Fails a result whose evidence is not in its row."""

import json
import os
import sys
from pathlib import Path

result = json.loads(Path(os.environ["WAVECARD_OUTPUT"]).read_text(encoding="utf-8"))
about = os.environ["WAVECARD_VAR_ROW_ABOUT"]

if result["evidence"] not in about:
    sys.exit(f"The evidence must be copied, letter for letter, from: {about}")
if result["sector"] != "unknown" and not result["evidence"].strip():
    sys.exit("A sector needs evidence. If the row has none, the sector is unknown.")
