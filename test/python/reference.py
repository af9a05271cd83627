"""What `transformers` gives for items of POST /logprobs. The fixture of the JavaScript tests is recorded from it too."""

import functools

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCE = 1e-3

QUESTION = [{"role": "user", "content": "Name a prime number below ten."}]
DIALOGUE = [
    {"role": "system", "content": "Answer briefly."},
    *QUESTION,
    {"role": "assistant", "content": "Seven."},
    {"role": "user", "content": "And another?"},
]
# More than the 256 tokens of a step on a CPU, which end inside the completion.
LEDGER = "".join(f"Crate {number} holds {number * 7 % 31} pears. " for number in range(10, 32))
LEDGER_END = "".join(f"Crate {number} is empty.\n" for number in range(32, 40))
ITEMS = [
    {"prompt": "The capital of France is", "completion": " Paris, on the Seine."},
    {"prompt": "The capital of France is", "completion": " a purple trombone", "add_eos": True},
    # Tokenized together, these two parts would merge into one word.
    {"prompt": "The inter", "completion": "national date line"},
    {"prompt": "¿Dónde está? ", "completion": "図書館はあそこです 📚"},
    {"prompt": [504], "completion": [3575, 282, 4649, 0, 49151]},
    {"messages": QUESTION, "completion": "Seven is prime.", "add_eos": True},
    {"messages": QUESTION, "completion": "", "add_eos": True},
    {"messages": DIALOGUE, "completion": "Three."},
    {"prompt": LEDGER, "completion": LEDGER_END},
]


@functools.cache
def load():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval(), AutoTokenizer.from_pretrained(MODEL)


def context_ids(item):
    _, tokenizer = load()
    if "messages" in item:
        return tokenizer.apply_chat_template(item["messages"], add_generation_prompt=True, return_dict=False)
    return tokenizer.encode(item["prompt"]) if isinstance(item["prompt"], str) else item["prompt"]


@torch.no_grad()
def distributions(context, ids):
    """A row of logprobs over the vocabulary for each of `ids`."""
    model, _ = load()
    return model(torch.tensor([context + ids[:-1]]), logits_to_keep=len(ids)).logits[0].log_softmax(-1)


def score(item):
    _, tokenizer = load()
    ids = item["completion"]
    if isinstance(ids, str):
        ids = tokenizer.encode(ids, add_special_tokens=False)
    if item.get("add_eos"):
        ids = [*ids, tokenizer.eos_token_id]
    rows = distributions(context_ids(item), ids)
    return {"token_ids": ids, "logprobs": [row[token].item() for row, token in zip(rows, ids)]}
