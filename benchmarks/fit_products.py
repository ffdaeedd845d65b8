#!/usr/bin/env python3
"""Fit the built-in cost of each product variant to the tuner's measurements, and write it into product_table.hpp.

Collect the measurements with `nnrt bench MODEL --tune exhaustive --verbose --cache-dir EMPTY 2>> LOG`, for models of
many shapes. Needs numpy and scipy.
"""

from __future__ import annotations

import argparse
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

TABLE = Path(__file__).parent.parent / "include/nnrt/backends/opencl/tuning/product_table.hpp"
LINE = re.compile(
    r"(?m)^(product (\w+) \w+ (\d+)x(\d+)x(\d+)x(\d+) .*) \| ((?:tiled|mma|wgmma|tf32x3)-\S+) \| ([\d.]+) us"
)
ROW = re.compile(r"\{Tiling::(tiled|mma|wgmma|tf32x3),((?: *\d+,){6} *\d+)[^}]*\}")


@dataclass
class Sample:
    problem: str
    variant: str
    features: list[float]
    microseconds: float


def read_samples(log: str, units: int) -> list[Sample]:
    """The features are those of `estimate` in product_table.hpp."""
    samples = []
    for problem, dtype, *sizes, variant, microseconds in LINE.findall(log):
        matrices, rows, columns, depth = map(int, sizes)
        tile_m, tile_n, tile_k = map(int, variant.split("-")[1].split("x"))
        kernel = variant.split("-")[0]
        hopper = kernel in ("wgmma", "tf32x3")
        step = 32 if hopper else tile_k / 4 if kernel == "mma" else tile_k
        split = re.search(r"split(\d+)", variant)
        slices = int(split[1]) if hopper and split else 1
        size = 1 if "8" in dtype else 2 if kernel in ("mma", "wgmma") else 4
        words = math.ceil(depth * size / 4 / step / slices) * step / 1000
        share = slices * matrices * math.ceil(rows / tile_m) * math.ceil(columns / tile_n) / units
        groups = math.ceil(share)
        samples.append(Sample(problem, variant, [1, words, groups, groups * words], float(microseconds)))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--units", type=int, default=132, help="the device's compute units")
    args = parser.parse_args()

    by_variant: dict[str, list[Sample]] = defaultdict(list)
    by_problem: dict[str, list[Sample]] = defaultdict(list)
    for sample in read_samples(args.log.read_text(), args.units):
        by_variant[sample.variant].append(sample)
        by_problem[sample.problem].append(sample)
    best = {problem: min(s.microseconds for s in samples) for problem, samples in by_problem.items()}

    costs = {}
    for variant, samples in by_variant.items():
        # Errors count in proportion, and most where the variant has a chance.
        weights = np.array([best[s.problem] / s.microseconds for s in samples])
        scaled = np.array([np.array(s.features) / s.microseconds for s in samples])
        costs[variant] = nnls(scaled * weights[:, None], weights)[0]

    losses = [
        min(samples, key=lambda s: float(costs[s.variant] @ s.features)).microseconds / best[problem]
        for problem, samples in by_problem.items()
    ]
    print(f"On {len(losses)} problems the rule takes {np.mean(losses):.3f} times the best, at most {max(losses):.2f}")

    def with_costs(row: re.Match[str]) -> str:
        tile_m, tile_n, tile_k, block_m, block_n, split, stages = map(int, row[2].split(","))
        name = f"{row[1]}-{tile_m}x{tile_n}x{tile_k}-{block_m}x{block_n}"
        name += (f"-split{split}" if split > 1 else "") + (f"-stages{stages}" if row[1] != "tiled" else "")
        if name not in costs:
            return row[0]
        return f"{{Tiling::{row[1]},{row[2]}, {', '.join(f'{cost:7.3f}' for cost in costs[name])}}}"

    TABLE.write_text(ROW.sub(with_costs, TABLE.read_text()))


if __name__ == "__main__":
    main()
