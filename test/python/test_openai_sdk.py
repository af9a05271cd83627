"""The `openai` SDK for Python, with every reply validated against its own types."""

from typing import Literal

import openai
import pydantic
import pytest
from reference import MODEL, QUESTION, context_ids, distributions, score

# The SDK marks the completions route as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

CHAT = {"model": MODEL, "messages": QUESTION, "max_completion_tokens": 8, "temperature": 0}
COMPLETION = {"model": MODEL, "prompt": "The capital of France is", "max_tokens": 6, "temperature": 0}
WITH_IDS = {"extra_body": {"return_token_ids": True}}


@pytest.fixture(scope="module")
def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)


def test_models(client):
    assert [model.id for model in client.models.list()] == [MODEL]


def test_chat_logprobs_whole_and_streamed(client, assert_close):
    request = {**CHAT, "logprobs": True, "top_logprobs": 3}
    reply = client.chat.completions.create(**request, **WITH_IDS)
    type(reply).model_validate(reply.to_dict())
    choice = reply.choices[0]
    entries = choice.logprobs.content
    assert len(entries) == reply.usage.completion_tokens
    rows = distributions(context_ids({"messages": QUESTION}), choice.token_ids)
    assert choice.token_ids == rows.argmax(-1).tolist()
    for entry, row in zip(entries, rows, strict=True):
        assert_close([entry.logprob], [row.max().item()])
        assert_close([top.logprob for top in entry.top_logprobs], row.topk(3).values.tolist())

    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        streamed = stream.until_done().current_completion_snapshot
    assert streamed.choices[0].message.content == choice.message.content
    assert streamed.choices[0].finish_reason == choice.finish_reason
    assert streamed.usage.completion_tokens == reply.usage.completion_tokens
    assert [entry.bytes for entry in streamed.choices[0].logprobs.content] == [entry.bytes for entry in entries]


def test_completion_logprobs_whole_and_streamed(client, assert_close):
    choice = client.completions.create(**COMPLETION, logprobs=2, **WITH_IDS).choices[0]
    expected = score({"prompt": COMPLETION["prompt"], "completion": choice.token_ids})["logprobs"]
    assert_close(choice.logprobs.token_logprobs, expected)
    assert "".join(choice.logprobs.tokens) == choice.text

    pieces = [chunk.choices[0] for chunk in client.completions.create(**COMPLETION, logprobs=2, stream=True)]
    assert "".join(piece.text for piece in pieces) == choice.text
    assert_close([value for piece in pieces if piece.logprobs for value in piece.logprobs.token_logprobs], expected)


def test_echo_scores_a_prompt(client, assert_close):
    choice = client.completions.create(**{**COMPLETION, "max_tokens": 0}, echo=True, logprobs=0).choices[0]
    ids = context_ids(COMPLETION)
    assert choice.text == COMPLETION["prompt"]
    assert choice.logprobs.token_logprobs[0] is None
    assert_close(choice.logprobs.token_logprobs[1:], score({"prompt": ids[:1], "completion": ids[1:]})["logprobs"])


def test_seeded_choices_differ_and_repeat(client):
    request = {**CHAT, "n": 3, "temperature": 1.5, "seed": 7}
    whole = [choice.message.content for choice in client.chat.completions.create(**request).choices]
    streamed = [""] * 3
    for chunk in client.chat.completions.create(**request, stream=True):
        for choice in chunk.choices:
            streamed[choice.index] += choice.delta.content or ""
    assert len(set(whole)) > 1
    assert streamed == whole


def test_errors(client):
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(**{**CHAT, "model": "another"})
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**CHAT, top_p=2)
    assert refusal.value.param == "top_p"
    with pytest.raises(openai.BadRequestError) as refusal:
        client.completions.create(**{**COMPLETION, "max_tokens": 100_000}, stream=True)
    assert refusal.value.code == "context_length_exceeded"


class Place(pydantic.BaseModel):
    continent: Literal["Europe", "Asia", "Africa"]
    coastal: bool | None


class City(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=12)
    place: Place


def test_parse_gives_a_pydantic_model(client):
    messages = [{"role": "user", "content": "Describe Paris in JSON."}]
    request = {**CHAT, "messages": messages, "max_completion_tokens": 96}
    reply = client.chat.completions.parse(**request, response_format=City)
    assert isinstance(reply.choices[0].message.parsed, City)
