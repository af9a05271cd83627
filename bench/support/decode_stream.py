"""Times DecodeStream on the streams of ids that come on standard input. The streams take turns, as in a server."""
import json
import statistics
import sys
import time

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

tokenizer = Tokenizer.from_file(sys.argv[1])
streams = json.load(sys.stdin)
steps = list(zip(*streams))
times = []
for _ in range(3):
    pushes = [DecodeStream(skip_special_tokens=True).step for _ in streams]
    began = time.process_time_ns()
    pieces = [[push(tokenizer, token) for push, token in zip(pushes, step)] for step in steps]
    times.append(time.process_time_ns() - began)
texts = ["".join(filter(None, stream)) for stream in zip(*pieces)]
json.dump({"nanoseconds": statistics.median(times), "texts": texts}, sys.stdout)
