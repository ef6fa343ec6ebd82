"""`python -m benchmarks.search.record_networks`: trains the networks of `networks.npz`.

Each has one hidden layer, and learns with AdamW. All the networks of a table train at once, as one batch.
"""

import math
import re
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy
import torch
from sklearn.datasets import load_digits
from torch import Tensor
from torch.nn import functional

from benchmarks.search.networks import FILE, TABLES, Networks

_RUNS = 512
_STEPS = 40
_UPDATES_PER_STEP = 30
_BATCH = 32
_HIDDEN = 48
_VALIDATED = 300  # examples, drawn anew for each step and each run
_CONTEXT = 3  # letters
_LETTERS = " abcdefghijklmnopqrstuvwxyz"


class Examples(NamedTuple):
    inputs: Tensor
    labels: Tensor
    noise: float  # the spread of what is added to the inputs

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Others for each run."""
        rows = torch.randint(len(self.labels), (_RUNS, count))
        inputs = self.inputs[rows]
        return inputs + self.noise * torch.randn(count, inputs.shape[2]), self.labels[rows]


def _digits() -> Examples:
    """scikit-learn's handwritten digits, by Alpaydin and Kaynak."""
    images, labels = load_digits(return_X_y=True)
    return Examples(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels), noise=0.3)


def _text() -> Examples:
    """The next letter in Python's language reference."""
    text = re.sub("[^a-z]+", " ", " ".join(topics.values()).lower())
    windows = torch.tensor([_LETTERS.index(each) for each in text]).unfold(0, _CONTEXT + 1, 1)
    return Examples(functional.one_hot(windows[:, :-1]).flatten(1).float(), windows[:, -1], noise=0)


def _decay(name: str, done: Tensor) -> Tensor:
    """The share of the rate that is left. `done` runs from 0, at the end of the warm-up, to 1."""
    if name == "step":
        return 0.1 ** ((done > 0.5).float() + (done > 0.8).float())
    return (1 + torch.cos(math.pi * done)) / 2 if name == "cosine" else 1 - done


def _record(examples: Examples, decay: str, points: Tensor) -> Tensor:
    """The validation loss of each run at each step."""
    rate, one_minus_beta1, weight_decay, dropout, warm_up = points.T[:, :, None, None]
    rows = torch.randperm(len(examples.labels)).tensor_split([len(examples.labels) * 7 // 10])
    train, validation = (Examples(examples.inputs[at], examples.labels[at], examples.noise) for at in rows)
    inputs, classes = examples.inputs.shape[1], int(examples.labels.max()) + 1
    shapes = ((inputs, _HIDDEN), (1, _HIDDEN), (_HIDDEN, classes), (1, classes))
    weights = [(0.1 * torch.randn(_RUNS, *shape)).requires_grad_() for shape in shapes]
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))

    def losses(inputs: Tensor, labels: Tensor, dropout: Tensor | float) -> Tensor:
        hidden = torch.baddbmm(weights[1], inputs, weights[0]).relu()
        hidden = hidden * (torch.rand(hidden.shape[1:]) >= dropout) / (1 - dropout)
        logits = torch.baddbmm(weights[3], hidden, weights[2])
        return (
            functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
            .view(_RUNS, -1)
            .mean(1)
        )

    curves, updates = [], _STEPS * _UPDATES_PER_STEP
    for update in range(1, updates + 1):
        gradients = torch.autograd.grad(losses(*train.draw(_BATCH), dropout).sum(), weights)
        done = update / updates
        size = rate * torch.where(
            done < warm_up, done / warm_up, _decay(decay, (done - warm_up) / (1 - warm_up))
        )
        corrected = size * math.sqrt(1 - 0.99**update) / (1 - (1 - one_minus_beta1) ** update)
        with torch.no_grad():
            for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean.lerp_(gradient, one_minus_beta1)
                square.lerp_(gradient.square().add_(1e-16), 0.01)
                weight.mul_(1 - size * weight_decay).addcmul_(mean * square.rsqrt(), -corrected)
            if update % _UPDATES_PER_STEP == 0:
                curves.append(losses(*validation.draw(_VALIDATED), 0))
    return torch.stack(curves, dim=1)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    points, curves = [], []
    for seed, (problem, decay) in enumerate(TABLES):
        torch.manual_seed(seed)
        units = torch.rand(_RUNS, len(Networks.dimensions)).tolist()
        points.append(
            [[each.at(at) for each, at in zip(Networks.dimensions, row, strict=True)] for row in units]
        )
        examples = _digits() if problem == "digits" else _text()
        curves.append(_record(examples, decay, torch.tensor(points[-1])).numpy())
        print(f"Recorded {problem} with {decay} decay.", flush=True)
    numpy.savez_compressed(FILE, points=numpy.array(points, dtype=numpy.float32), losses=numpy.array(curves))


if __name__ == "__main__":
    main()
