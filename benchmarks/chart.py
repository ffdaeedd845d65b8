#!/usr/bin/env python3
"""Draw the results of `gpu_race.py --json` as bars: chart.py RESULTS.json CHART.svg. Needs matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from networks import TITLES


def main() -> None:
    results, chart = sys.argv[1:]
    rows = [row for row in json.loads(Path(results).read_text()) if row["batch"] in (1, 32)]
    names = list(dict.fromkeys(row["name"] for row in rows))
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
    for place, (precision, batch) in enumerate((p, b) for p in ("fp32", "fp16") for b in (1, 32)):
        cells = [row for row in rows if (row["precision"], row["batch"]) == (precision, batch)]
        ratios = [row["pytorch"]["milliseconds"] / row["nnrt"]["milliseconds"] for row in cells]
        positions = [names.index(row["name"]) + (place - 1.5) / 5 for row in cells]
        axes.bar_label(axes.bar(positions, ratios, 0.19, label=f"{precision}, batch {batch}"), fmt="%.2f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_xticks(range(len(names)), [TITLES[name] for name in names])
    axes.set(ylabel="PyTorch's time / nnrt's", title=rows[0]["nnrt"]["how"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2)
    figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
