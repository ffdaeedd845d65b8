"""A detector for the CPU race: a backbone of YOLOv5n's shape with one head, and seeded random weights."""

from __future__ import annotations

import torch
from networks import Residual


def silu_unit(width: int, filters: int, size: int = 1, stride: int = 1) -> torch.nn.Module:
    convolution = torch.nn.Conv2d(width, filters, size, stride, (size - 1) // 2, bias=False)
    return torch.nn.Sequential(convolution, torch.nn.BatchNorm2d(filters, momentum=None), torch.nn.SiLU())


class PartialStage(torch.nn.Module):
    """Halves the image and doubles its channels, of which half then go through residual blocks."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.down, self.join = silu_unit(width, 2 * width, 3, 2), silu_unit(2 * width, 2 * width)
        self.short = silu_unit(2 * width, width)
        residuals = (Residual(silu_unit(width, width), silu_unit(width, width, 3)) for _ in range(blocks))
        self.long = torch.nn.Sequential(silu_unit(2 * width, width), *residuals)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.down(x)
        result: torch.Tensor = self.join(torch.cat((self.long(x), self.short(x)), 1))
        return result


def build() -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    """The network and its input; the same on every call."""
    torch.manual_seed(0)
    stages = (PartialStage(width, blocks) for width, blocks in ((16, 1), (32, 2), (64, 3), (128, 1)))
    network = torch.nn.Sequential(silu_unit(3, 16, 6, 2), *stages, torch.nn.Conv2d(256, 255, 1))
    with torch.no_grad():
        network(torch.randn(2, 3, 320, 320))  # gives batch norm its statistics
    return network.eval(), (torch.randn(1, 3, 320, 320),)
