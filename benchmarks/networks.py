"""The networks of the GPU race, with seeded random weights, and their export to ONNX."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

TITLES = {
    "resnet50": "ResNet-50",
    "mobilenet_v2": "MobileNetV2",
    "vit_b_16": "ViT-B/16",
    "bert": "BERT-base",
    "resnet18": "ResNet-18",
    "efficientnet_b0": "EfficientNet-B0",
}
TOKENS = 128


class Bert(torch.nn.Module):
    """BERT-base from token ids and a mask to the last hidden state."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.bert = BertModel(BertConfig(), add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        # A mask of rank 4 is used as it is. One of rank 2 is first inspected on the host, which no CUDA graph allows.
        mask = attention_mask[:, None, None, :].bool()
        hidden: torch.Tensor = self.bert(input_ids=input_ids, attention_mask=mask).last_hidden_state
        return hidden


def build(name: str, batch: int) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    """The network and its inputs, on the CPU; the same on every call."""
    torch.manual_seed(0)
    if name == "bert":
        lengths = torch.randint(TOKENS // 2, TOKENS, (batch, 1))
        return Bert().eval(), (torch.randint(0, 30000, (batch, TOKENS)), (torch.arange(TOKENS) < lengths).long())

    import torchvision

    model: torch.nn.Module = torchvision.models.get_model(name)
    if name == "vit_b_16":  # its head starts at zero
        torch.nn.init.normal_(model.get_parameter("heads.head.weight"), std=0.02)
    else:  # one batch in training mode gives batch norm its statistics
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = None
        with torch.no_grad():
            model.train()(torch.randn(4, 3, 224, 224))
    return model.eval(), (torch.randn(batch, 3, 224, 224),)


def export(name: str, batch: int, folder: Path) -> None:
    """Write model.onnx and input_N.npy, unless they are there."""
    if (folder / "input_0.npy").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    model, inputs = build(name, batch)
    torch.onnx.export(model, inputs, folder / "model.onnx", verbose=False)
    for index, value in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", value.numpy())
