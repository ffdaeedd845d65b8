#!/usr/bin/env python3
"""Train the network of main.cpp and write digits.safetensors. Needs torch, scikit-learn and safetensors.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository,
CC BY 4.0), as scikit-learn ships it. Ten of its pictures go into the file as samples.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from torch import nn

HELD_OUT = 360


def main() -> None:
    torch.manual_seed(0)
    pixels, digits = load_digits(return_X_y=True)
    order = torch.randperm(len(digits))
    images = torch.tensor(pixels / 16, dtype=torch.float).reshape(-1, 1, 8, 8)[order]
    labels = torch.tensor(digits)[order]

    first, second, last = nn.Conv2d(1, 16, 3, padding=1), nn.Conv2d(16, 32, 3, 2, 1), nn.Linear(512, 10)

    def network(x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = last(second(first(x).relu()).relu().permute(0, 2, 3, 1).flatten(1))
        return logits

    optimizer = torch.optim.AdamW(nn.ModuleList([first, second, last]).parameters(), lr=3e-3)
    for _ in range(1000):
        batch = torch.randint(HELD_OUT, len(labels), (64,))
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(images[batch]), labels[batch]))
        optimizer.step()
    right = network(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
    print(f"{int(right.sum())} of {HELD_OUT} held-out digits are right")

    tensors = {"samples": torch.stack([images[labels == digit][0, 0] for digit in range(10)])}
    for number, layer in enumerate((first, second, last), 1):
        weight, bias = layer.parameters()
        tensors |= {f"w{number}": weight.movedim(1, -1).contiguous(), f"b{number}": bias}
    save_file(tensors, Path(__file__).with_name("digits.safetensors"))


if __name__ == "__main__":
    main()
