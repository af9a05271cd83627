"""Writes test/fixtures/onnx/logprobs.json, so that `npm test` holds /logprobs to `transformers` without Python.

    pip install torch transformers
    python test/python/record_logprobs.py
"""

import json
import pathlib

import torch
import transformers
from reference import ITEMS, MODEL, score

FIXTURE = pathlib.Path(__file__).parents[1] / "fixtures" / "onnx" / "logprobs.json"

versions = {"transformers": transformers.__version__, "torch": torch.__version__}
cases = [{"item": item, **score(item)} for item in ITEMS]
for case in cases:
    case["logprobs"] = [round(value, 6) for value in case["logprobs"]]
FIXTURE.write_text(json.dumps({"versions": versions, "model": MODEL, "cases": cases}) + "\n")
