"""Tests of the Python examples, on made-up models. scripts/test-python runs them."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import pyarrow.parquet
from PIL import Image
from ray.cluster_utils import Cluster
from tokenizers import Tokenizer, models, pre_tokenizers
from writers import INT64, constant, graph_input, graph_output, node, onnx

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
WORDS = ["?", "assistant", "hello", "there", "<|im_start|>", "<|im_end|>"]
# Each text takes a while, so that the job is still going when a worker is ended.
SLOW_BATCH = """
import time, batch
batch_embed = batch.Embedder.result
class Slow(batch.Embedder):
    def result(self, contents):
        time.sleep(0.05)
        return batch_embed(self, contents)
batch.Embedder = Slow
batch.main()
"""


class Examples(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.add_special_tokens(WORDS[4:])
        tokenizer.save(str(self.folder / "tokenizer.json"))

    def write_table(self, table: list[list[float]]) -> None:
        """A model that gives one row of the table for each token."""
        rows = constant("table", [len(table), len(table[0])], sum(table, []))
        parts = graph_input("input_ids", [1, "n"], INT64), node("Gather", ["table", "input_ids"], "logits")
        (self.folder / "model.onnx").write_bytes(onnx(*parts, rows, graph_output("logits")))

    def start_cluster(self, head_cores: int) -> Cluster:
        """A local Ray cluster, which the scripts that this test starts will join."""
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": head_cores, "include_dashboard": False})
        self.addCleanup(cluster.shutdown)
        os.environ["RAY_ADDRESS"] = cluster.address
        return cluster

    def test_chat_answers_each_turn_and_starts_again_when_its_context_is_full(self) -> None:
        self.write_table([[99.0 * (after == {1: 2, 2: 3}.get(token, 5)) for after in range(6)] for token in range(6)])
        command = [sys.executable, str(EXAMPLES / "chat.py"), str(self.folder), "--context", "30"]
        said = subprocess.check_output(command, input="hi\n" * 4, text=True)
        self.assertRegex(said, r"(?s)^(> hello there\n){2}> .*starts again\]\n> hello there\n> $")

    def test_batch_gives_each_row_once_although_a_worker_dies(self) -> None:
        os.environ["PYTHONPATH"] = str(EXAMPLES)
        cluster = self.start_cluster(head_cores=0)
        workers = [cluster.add_node(num_cpus=2, object_store_memory=100 << 20) for _ in range(2)]

        self.write_table([[0, 0], [0, 0], [1, 0], [0, 1], [0, 0], [0, 0]])
        texts, results = self.folder / "texts", self.folder / "results"
        texts.mkdir()
        for i in range(128):
            (texts / f"{i}.txt").write_text("hello " * i + "there", encoding=("utf-8", "utf-8-sig", "utf-16")[i % 3])
        (texts / "bad.txt").write_bytes(b"\xff")
        arguments = [str(path) for path in (self.folder / "model.onnx", texts, results)]
        with subprocess.Popen([sys.executable, "-c", SLOW_BATCH, "embed", *arguments]) as job:
            while job.poll() is None and len(list(results.glob("*"))) < 4:
                time.sleep(0.05)
            self.assertLess(len(list(results.glob("*"))), 24)
            cluster.remove_node(workers[0], allow_graceful=False)
            self.assertEqual(job.wait(600), 0)
        rows = pyarrow.parquet.read_table(results).to_pylist()
        self.assertEqual(sorted(row["path"] for row in rows), sorted(map(str, texts.iterdir())))
        for row in rows:
            if (name := Path(row["path"]).stem) == "bad":
                self.assertIn("can't decode", row["error"])
            else:
                np.testing.assert_allclose(row["embedding"], np.array([int(name), 1]) / np.hypot(int(name), 1), 1e-5)

    def test_batch_classifies_photos_although_its_actors_hold_every_core(self) -> None:
        self.start_cluster(head_cores=2)

        parts = node("GlobalAveragePool", ["x"], "means"), node("Flatten", ["means"], "y"), graph_output("y")
        (self.folder / "model.onnx").write_bytes(onnx(graph_input("x", [1, 3, 224, 224]), *parts))
        photos, results = self.folder / "photos", self.folder / "results"
        photos.mkdir()
        Image.new("RGBA", (300, 40), "blue").save(photos / "blue.png")
        (photos / "bad.png").write_text("no photo")
        arguments = [str(path) for path in (self.folder / "model.onnx", photos, results)]
        subprocess.run([sys.executable, str(EXAMPLES / "batch.py"), "classify", *arguments], check=True, timeout=300)
        bad, blue = pyarrow.parquet.read_table(results).sort_by("path").to_pylist()
        self.assertEqual(blue["label"], 2)
        self.assertIn("cannot identify", bad["error"])
