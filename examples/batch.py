#!/usr/bin/env python3
"""Embeds a folder of texts, or classifies a folder of photos, on a Ray cluster. The results go to Parquet files.

It needs `ray[data]`, and `tokenizers` 1.0 or `pillow`. Each actor loads the network once. Ray Data deals the files
out, and gives those of an actor that dies to another. Every machine must see the model and both folders under the same
paths. RAY_ADDRESS names the cluster; without one, Ray starts on this machine.
"""

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

import nnrt

Batch = dict[str, Any]


class Worker:
    """A file that cannot be read gets a row with the cause, and does not stop the others."""

    empty: Batch

    def __init__(self, model: Path, threads: int) -> None:
        self.network = nnrt.load(model, threads=threads)

    def __call__(self, row: Batch) -> Batch:
        try:
            return {"path": row["path"], **self.result(row["bytes"]), "error": ""}
        except (OSError, UnicodeError) as error:
            return {"path": row["path"], **self.empty, "error": str(error)}

    def result(self, contents: bytes) -> Batch:
        raise NotImplementedError

    def first_output(self, inputs: dict[str, Any]) -> NDArray[Any]:
        return self.network.run(inputs)[self.network.outputs[0].name][0]


class Embedder(Worker):
    """A sentence encoder such as MiniLM, with tokenizer.json beside it or one folder up."""

    empty = {"embedding": []}

    def __init__(self, model: Path, threads: int) -> None:
        from tokenizers import Tokenizer, Truncation

        Worker.__init__(self, model, threads)  # `super()` fails in the copy of this class that Ray sends
        beside = model.with_name("tokenizer.json")
        tokenizer = Tokenizer.from_file(str(beside if beside.exists() else model.parent.with_name(beside.name)))
        tokenizer.padding, tokenizer.truncation = None, Truncation(256)
        self.tokenizer = tokenizer.compile()

    def result(self, contents: bytes) -> Batch:
        marked_wide = contents.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = self.tokenizer.encode(contents.decode("utf-16" if marked_wide else "utf-8-sig"))
        known = {"input_ids": text.ids, "attention_mask": text.attention_mask, "token_type_ids": text.type_ids}
        mean = self.first_output({port.name: [[*map(int, known[port.name])]] for port in self.network.inputs}).mean(
            axis=0
        )
        return {"embedding": (mean / np.linalg.norm(mean)).tolist()}


class Classifier(Worker):
    """A network for ImageNet that takes [1, 3, 224, 224]."""

    empty = {"label": -1, "probability": 0.0}

    def result(self, contents: bytes) -> Batch:
        from PIL import Image, ImageOps

        photo = ImageOps.fit(ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert("RGB"), (224, 224))
        pixels = (np.asarray(photo) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        scores = self.first_output({self.network.inputs[0].name: pixels.astype(np.float32).transpose(2, 0, 1)[None]})
        return {"label": int(scores.argmax()), "probability": float(1 / np.exp(scores - scores.max()).sum())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=("embed", "classify"))
    for name in "model", "folder", "results":
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each actor")
    args = parser.parse_args()
    if args.results.exists() and any(args.results.iterdir()):
        parser.error(f"{args.results} is not empty")

    # Reading and writing reserve no core. The actors may hold them all, and the job would then wait for ever.
    # Since cores then no longer limit how many of those tasks run at once, `concurrency` does.
    files = ray.data.read_binary_files(
        str(args.folder), include_paths=True, override_num_blocks=16 * args.actors, concurrency=args.actors, num_cpus=0
    )
    files.map(
        Embedder if args.task == "embed" else Classifier,
        fn_constructor_args=(args.model, args.threads),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=args.actors, initial_size=args.actors),
        num_cpus=args.threads,
    ).write_parquet(str(args.results), concurrency=args.actors, ray_remote_args={"num_cpus": 0})


if __name__ == "__main__":
    main()
