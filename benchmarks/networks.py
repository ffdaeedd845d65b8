"""The networks of the GPU race, with seeded random weights, and their export to ONNX."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from decoder_models import SHAPES, Sizes

TITLES = {
    "resnet50": "ResNet-50",
    "mobilenet_v2": "MobileNetV2",
    "vit_b_16": "ViT-B/16",
    "bert": "BERT-base",
    "resnet18": "ResNet-18",
    "efficientnet_b0": "EfficientNet-B0",
    "regnet_y_1_6gf": "RegNetY-1.6GF",
    "deeplabv3_resnet50": "DeepLabV3",
    "whisper": "Whisper-base's encoder",
    "convnext_tiny": "ConvNeXt-T",
    "swin_t": "Swin-T",
    "image_decoder": "an image decoder",
    "token_decoder": "a token decoder",
    "lstm": "a bidirectional LSTM",
}
TOKENS = 128
CACHED = 512  # the tokens before the one that a decoder reads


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


class Field(torch.nn.Module):
    """One entry of a network's result."""

    def __init__(self, network: torch.nn.Module, key: str | int) -> None:
        super().__init__()
        self.network, self.key = network, key

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        entry: torch.Tensor = self.network(x)[self.key]
        return entry


class Residual(torch.nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = x + super().forward(x)
        return result


def image_decoder() -> torch.nn.Module:
    """From a latent of 32 x 32 x 4 to an image of 256 x 256, by group norm, SiLU and upsampling, as diffusers do."""
    nn = torch.nn

    def unit(width: int, filters: int) -> list[torch.nn.Module]:
        return [nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, filters, 3, padding=1)]

    layers: list[torch.nn.Module] = [nn.Conv2d(4, 512, 3, padding=1)]
    for width, narrower in ((512, 256), (256, 128), (128, 64)):
        layers += [Residual(*unit(width, width), *unit(width, width)) for _ in range(2)]
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(width, narrower, 3, padding=1)]
    return nn.Sequential(*layers, *unit(64, 3))


class DecoderLayer(torch.nn.Module):
    """One token's way through a layer of Llama's kind."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.depth = sizes.depth
        self.q, self.k, self.v, self.out, self.gate, self.up, self.down = (
            torch.nn.Linear(*size, bias=False) for size in sizes.matrices()
        )
        self.first_norm, self.second_norm = (torch.nn.RMSNorm(sizes.width, 1e-5) for _ in range(2))

    def forward(self, x: torch.Tensor, cache: torch.Tensor, turn: torch.Tensor) -> torch.Tensor:
        def rotated(y: torch.Tensor) -> torch.Tensor:
            half = self.depth // 2
            return y * turn[0] + torch.cat((-y[..., half:], y[..., :half]), -1) * turn[1]

        normed = self.first_norm(x)
        q, k, v = (one(normed).unflatten(-1, (-1, self.depth)).transpose(1, 2) for one in (self.q, self.k, self.v))
        keys, values = torch.cat((cache[0], rotated(k)), 2), torch.cat((cache[1], v), 2)
        heads = torch.nn.functional.scaled_dot_product_attention(rotated(q), keys, values, enable_gqa=True)
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        normed = self.second_norm(x)
        result: torch.Tensor = x + self.down(torch.nn.functional.silu(self.gate(normed)) * self.up(normed))
        return result


class TokenDecoder(torch.nn.Module):
    """From one token, its rotation, and the keys and values of those before it, to the next one's logits."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(sizes.vocabulary, sizes.width)
        self.layers = torch.nn.ModuleList(DecoderLayer(sizes) for _ in range(sizes.layers))
        scores = torch.nn.Linear(sizes.width, sizes.vocabulary, bias=False)
        self.head = torch.nn.Sequential(torch.nn.RMSNorm(sizes.width, 1e-5), scores)

    def forward(self, token: torch.Tensor, turn: torch.Tensor, caches: torch.Tensor) -> torch.Tensor:
        x = self.embedding(token)
        for index, layer in enumerate(self.layers):
            x = layer(x, caches[index], turn)
        logits: torch.Tensor = self.head(x)
        return logits


def build(name: str, batch: int) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    """The network and its inputs, on the CPU; the same on every call."""
    torch.manual_seed(0)
    if name == "bert":
        lengths = torch.randint(TOKENS // 2, TOKENS, (batch, 1))
        return Bert().eval(), (torch.randint(0, 30000, (batch, TOKENS)), (torch.arange(TOKENS) < lengths).long())
    if name == "whisper":
        from transformers import WhisperConfig
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        config = WhisperConfig(d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048)
        return Field(WhisperEncoder(config), 0).eval(), (torch.randn(batch, 80, 3000),)
    if name == "image_decoder":
        return image_decoder().eval(), (torch.randn(batch, 4, 32, 32),)
    if name == "token_decoder" or name in SHAPES:
        sizes = SHAPES.get(name, SHAPES["SmolLM2-135M"])
        angles = (CACHED * 1e4 ** -(torch.arange(sizes.depth // 2) / (sizes.depth // 2))).repeat(2)
        token, turn = torch.randint(0, sizes.vocabulary, (batch, 1)), torch.stack((angles.cos(), angles.sin()))
        decoder = TokenDecoder(sizes).eval()
        return decoder, (token, turn, torch.randn(sizes.layers, 2, batch, sizes.cached_heads, CACHED, sizes.depth))
    if name == "lstm":
        return Field(torch.nn.LSTM(256, 256, 2, bidirectional=True), 0).eval(), (torch.randn(200, batch, 256),)

    import torchvision

    segments = name.startswith("deeplab")
    model: torch.nn.Module = torchvision.models.get_model(name, **({"weights_backbone": None} if segments else {}))
    if name == "vit_b_16":  # its head starts at zero
        torch.nn.init.normal_(model.get_parameter("heads.head.weight"), std=0.02)
    else:  # one batch in training mode gives batch norm its statistics
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = None
        with torch.no_grad():
            model.train()(torch.randn(4, 3, 224, 224))
    if segments:
        return Field(model, "out").eval(), (torch.randn(batch, 3, 520, 520),)
    return model.eval(), (torch.randn(batch, 3, 224, 224),)


def export(name: str, batch: int, folder: Path) -> None:
    """Write model.onnx and input_N.npy, unless they are there."""
    if (folder / "input_0.npy").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    model, inputs = build(name, batch)
    torch.onnx.export(model, inputs, folder / "model.onnx", verbose=False, dynamo=name != "lstm")
    for index, value in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", value.numpy())
