"""lm-evaluation-harness gives the same results through `local-completions` as through its own `hf` back end.

The tasks' items are model-written and model-labelled. They compare two back ends, and measure no model.
"""

import datasets
import pytest
from lm_eval import evaluate
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalCompletionsAPI
from reference import MODEL, load

# Short, so that the longer passage is scored in several windows.
WINDOW = 64

QUESTIONS = [
    {"question": "Which animal barks?", "choices": ["A dog", "A trout", "A moth"], "label": 0},
    {"question": "What is the capital of Japan?", "choices": ["Lima", "Tokyo", "São Paulo"], "label": 1},
    {"question": "What is 17 + 26?", "choices": ["33", "42", "43"], "label": 2},
    {"question": "What does ice become when it melts?", "choices": ["Sand", "Water", "Ice"], "label": 1},
]
PASSAGES = [
    {"text": "Le café ouvre à sept heures. 駅は近いです。"},
    {
        "text": "The ferry left before dawn with forty sheep, two bicycles and a piano on board. By noon the wind had "
        "turned, and the captain put in at an island that had one shop and no harbour master. The passengers bought "
        "all of its bread.\n\nThey sailed again on Thursday, one sheep short, and nobody could say where it had gone."
    },
]
OPENINGS = [
    {"text": "The capital of France is", "answer": " Paris"},
    {"text": "Monday, Tuesday, Wednesday,", "answer": " Thursday"},
    {"text": "def add(a, b):\n    return", "answer": " a + b"},
]


def task(name, rows, metrics, **config):
    data = datasets.DatasetDict(test=datasets.Dataset.from_list(rows))
    return ConfigurableTask(
        config={
            "task": name,
            "output_type": name,
            "custom_dataset": lambda **_: data,
            "test_split": "test",
            "num_fewshot": 0,
            "metric_list": [{"metric": metric} for metric in metrics],
            **config,
        }
    )


def run(model):
    tasks = [
        task(
            "multiple_choice",
            QUESTIONS,
            ["acc", "acc_norm"],
            doc_to_text="Question: {{question}}\nAnswer:",
            doc_to_choice="choices",
            doc_to_target="label",
        ),
        task(
            "loglikelihood",
            OPENINGS,
            ["acc", "perplexity"],
            doc_to_text="text",
            doc_to_target="answer",
        ),
        task("loglikelihood_rolling", PASSAGES, ["bits_per_byte"], doc_to_text="", doc_to_target="text"),
        task(
            "generate_until",
            OPENINGS,
            ["exact_match"],
            doc_to_text="text",
            doc_to_target="answer",
            generation_kwargs={"until": [".", "\n"], "do_sample": False, "max_gen_toks": 10},
        ),
    ]
    return evaluate(model, {each.config.task: each for each in tasks}, bootstrap_iters=0, log_samples=True)


@pytest.fixture(scope="module")
def theirs():
    model, tokenizer = load()
    # PyTorch's fp32 log_softmax is about 2e-5 too high over this vocabulary, which adds up along a passage.
    return run(HFLM(model, tokenizer=tokenizer, max_length=WINDOW, batch_size=4, softmax_dtype="float64"))


@pytest.fixture(scope="module")
def ours(url):
    # The harness's API back ends keep two tokens of max_length out of each window.
    return run(LocalCompletionsAPI(base_url=f"{url}/v1/completions", model=MODEL, max_length=WINDOW + 2, batch_size=4))


def responses(results, name):
    return [response for sample in results["samples"][name] for response in sample["filtered_resps"]]


@pytest.mark.parametrize("name", ["multiple_choice", "loglikelihood"])
def test_each_likelihood_and_whether_it_is_greedy(theirs, ours, assert_close, name):
    (sums, greedy), (expected_sums, expected_greedy) = zip(*responses(ours, name)), zip(*responses(theirs, name))
    assert_close(sums, expected_sums)
    assert greedy == expected_greedy


def test_each_rolling_likelihood(theirs, ours, assert_close):
    assert_close(responses(ours, "loglikelihood_rolling"), responses(theirs, "loglikelihood_rolling"))


def test_each_generated_text(theirs, ours):
    assert all(responses(theirs, "generate_until"))
    assert responses(ours, "generate_until") == responses(theirs, "generate_until")


def test_the_metrics(theirs, ours):
    assert len(theirs["results"]) == 4
    for name, metrics in theirs["results"].items():
        figures = {key: value for key, value in metrics.items() if isinstance(value, float)}
        assert figures and {key: ours["results"][name][key] for key in figures} == pytest.approx(figures, rel=1e-4)
