"""The echo engine as a Dynamo worker: it repeats the prompt's ids, one in each message.

It stands in for dynamo.mocker, whose random tokens cannot be checked and which listens on every interface.
Arguments: the model's folder, and the milliseconds between steps (0 is flat out).
"""

import asyncio
import sys

import uvloop
from dynamo.llm import ModelInput, ModelType, WorkerType, register_model
from dynamo.runtime import DistributedRuntime

folder, step_seconds = sys.argv[1], float(sys.argv[2]) / 1000
step = asyncio.Event()


async def keep_time():
    """All sequences step together, as those in an engine's batch do."""
    clock = asyncio.get_running_loop().time
    due = clock()
    while True:
        due = max(due + step_seconds, clock())
        await asyncio.sleep(due - clock())
        step.set()
        step.clear()


async def generate(request):
    prompt, count = request["token_ids"], request["stop_conditions"]["max_tokens"]
    for index in range(count):
        if step_seconds:
            await step.wait()
        output = {"token_ids": [prompt[index % len(prompt)]]}
        if index == count - 1:
            output["finish_reason"] = "length"
        yield output


async def main():
    runtime = DistributedRuntime(asyncio.get_running_loop(), "file", "tcp")
    endpoint = runtime.endpoint("dynamo.backend.generate")
    routes = ModelType.Chat | ModelType.Completions
    await register_model(ModelInput.Tokens, routes, endpoint, folder, "m", worker_type=WorkerType.Aggregated)
    await asyncio.gather(endpoint.serve_endpoint(generate), *([keep_time()] if step_seconds else []))


uvloop.run(main())
