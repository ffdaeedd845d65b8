#!/usr/bin/env python3
"""A conversation with SmolLM2 in the terminal. It needs the package `tokenizers`, 1.0 or newer.

FOLDER holds model.onnx and tokenizer.json, as optimum or ONNX Runtime's model builder writes them.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from tokenizers import Tokenizer

import nnrt

SYSTEM = "You are a helpful assistant."


class Chat:
    """The generator keeps what has been said, so a turn costs only its own tokens."""

    def __init__(self, folder: Path, context: int, temperature: float) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.start, self.end = self.tokenizer.encode("<|im_start|><|im_end|>").ids
        self.generator = nnrt.Generator(folder / "model.onnx", context=context)
        self.temperature = temperature
        self.generator.append(self.turn("system", SYSTEM))
        self.opening = len(self.generator.tokens)

    def encode(self, text: str) -> list[int]:
        """What the user types stays text, even if it spells a special token."""
        return list(self.tokenizer.encode(text, encode_special_tokens=True).ids)

    def turn(self, role: str, text: str) -> list[int]:
        return [self.start, *self.encode(f"{role}\n{text}"), self.end, *self.encode("\n")]

    def answer(self, question: str) -> Iterator[str]:
        self.generator.append([*self.turn("user", question), self.start, *self.encode("assistant\n")])
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        for token in self.generator.generate(end_tokens={self.end}, temperature=self.temperature, top_p=0.9):
            yield stream.step(token) or ""
        self.generator.append(self.encode("\n"))

    def forget(self) -> None:
        self.generator.rewind(self.opening)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=4096)
    parser.add_argument("--temperature", type=float, default=0.2)
    args = parser.parse_args()
    for name in "model.onnx", "tokenizer.json":
        if not (args.folder / name).is_file():
            parser.error(f"there is no {name} in {args.folder}")
    chat = Chat(args.folder, args.context, args.temperature)
    while True:
        try:
            for piece in chat.answer(input("> ")):
                print(piece, end="", flush=True)
            print()
        except (EOFError, KeyboardInterrupt):
            return
        except nnrt.Error as error:
            if error.code != "limit_exceeded":
                raise
            print(f"\n[{error}; the conversation starts again]")
            chat.forget()


if __name__ == "__main__":
    main()
