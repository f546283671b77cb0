"""Stands in for a model. It makes two of a model's mistakes, until its brief tells it not to."""

import json
import os
import sys
from pathlib import Path

brief = sys.stdin.read()
row = json.loads(Path(os.environ["WAVECARD_VARS"]).read_text())["row"]
number = int(row["sku"][1:])

text = f"This {row['product']} is made of {row['material']}, and measures {row['size']}. {row['care']}."
if number % 10 == 0 and "guarantee" not in brief:
    text += " It has a lifetime guarantee."
else:
    text += " It is sent in a plain box."
if number % 40 == 7 and os.environ["WAVECARD_ATTEMPT"] == "1":
    text = "I'm sorry, but I can't help with writing advertisements for this product."

Path(os.environ["WAVECARD_OUTPUT"]).write_text(text + "\n")
