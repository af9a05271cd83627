"""POST /logprobs against `transformers`."""

import pytest
import requests
from reference import ITEMS, context_ids, score

STEP_TOKENS = 256


@pytest.fixture(scope="module")
def expected():
    return [score(item) for item in ITEMS]


@pytest.fixture
def check(url, assert_close):
    def post_and_compare(items, references, **fields):
        response = requests.post(f"{url}/logprobs", json={"items": items, **fields}, timeout=300)
        assert response.ok, response.text
        for actual, reference in zip(response.json()["data"], references, strict=True):
            assert actual["token_ids"] == reference["token_ids"]
            assert_close(actual["logprobs"], reference["logprobs"])
            assert actual["sum"] == pytest.approx(sum(actual["logprobs"]), abs=1e-3)

    return post_and_compare


def test_a_batch_then_again_from_the_prefix_cache(check, expected):
    assert len(context_ids(ITEMS[-1])) + len(expected[-1]["token_ids"]) > STEP_TOKENS
    check(ITEMS, expected)
    check(ITEMS, expected)


def test_the_same_items_as_ids(check, expected):
    items = [{"prompt": context_ids(item), "completion": scores["token_ids"]} for item, scores in zip(ITEMS, expected)]
    check(items, expected)


def test_a_completion_that_the_cache_holds_as_a_prompt(check):
    text = ITEMS[-1]["prompt"]
    ids = context_ids({"prompt": text})[:80]
    for cut in (79, 1):
        item = {"prompt": ids[:cut], "completion": ids[cut:]}
        check([item], [score(item)])


def test_add_eos_for_the_whole_request(check):
    check([ITEMS[0]], [score({**ITEMS[0], "add_eos": True})], add_eos=True)
