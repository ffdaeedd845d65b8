#!/usr/bin/env python3
"""Compare the scores of examples/classify with PyTorch's on the same input tensor. Needs torch and transformers."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import ResNetForImageClassification


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classify", help="the built example")
    parser.add_argument("checkpoint", help="the folder that scripts/demo downloads into")
    parser.add_argument("photo")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([args.classify, args.checkpoint, args.photo, folder], check=True)
        image, scores = (np.load(Path(folder) / f"{name}.npy") for name in ("image", "scores"))
    with torch.no_grad():
        model = ResNetForImageClassification.from_pretrained(args.checkpoint)
        wanted = model(torch.from_numpy(image).permute(0, 3, 1, 2)).logits.softmax(-1).numpy()
    error = float(np.abs(scores - wanted).max())
    failed = int(not error <= 1e-4)
    print(f"largest difference {error:.1e}\n{1 - failed} passed, {failed} failed")
    return failed


if __name__ == "__main__":
    sys.exit(main())
