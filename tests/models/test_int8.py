"""A pretrained model keeps its quality at `precision="int8"`. Its activations have outliers."""

import numpy as np
import torch
import transformers

import verglas

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "The ferry leaves at half past six, unless the wind picks up.",
    "How do I reset my password?",
    "Yes.",
    "Thanks!",
    "Good morning",
    "Mix the flour and the butter, then leave the dough in a cool place for an hour.",
    "The central bank raised its rate by a quarter of a point on Thursday.",
    "A segmentation fault occurs when a program reads memory that it does not own.",
    "She had never seen snow before the winter she moved to Montreal.",
    "ERROR 0x80070005: access denied (C:\\Windows\\Temp)",
    "Mitochondria turn glucose and oxygen into energy that the cell can use.",
    "worst. hotel. ever!!! the shower was cold and nobody answered the phone",
    "The tenant shall return the premises in the condition in which they were received, save for "
    "ordinary wear, and shall give written notice no fewer than sixty days before leaving.",
    "Le verglas rend les routes dangereuses en hiver.",
]


class Embedder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(NAME)

    def forward(self, ids, mask):
        weights = mask[..., None].float()
        pooled = (self.encoder(ids, mask)[0] * weights).sum(1) / weights.sum(1)
        return torch.nn.functional.normalize(pooled)


def test_minilm_embeddings_keep_their_direction(archives):
    tokenizer, module = transformers.AutoTokenizer.from_pretrained(NAME), Embedder().eval()
    batches = [SENTENCES, *([sentence] for sentence in SENTENCES)]
    encoded = (tokenizer(batch, padding=True, return_tensors="pt") for batch in batches)
    calls = [(x["input_ids"], x["attention_mask"]) for x in encoded]
    with torch.no_grad():
        torch.jit.trace(module, calls[0]).save(archives / "minilm.pt")
        want = np.concatenate([module(*call) for call in calls])
    model = verglas.compile(verglas.load(archives / "minilm.pt"), precision="int8")
    got = np.concatenate([model(ids.numpy(), mask.numpy()) for ids, mask in calls])
    assert sum(len(segment.narrowed) for segment in model.explain().segments) == 36
    assert (got * want).sum(1).min() > 0.99
