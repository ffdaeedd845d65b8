#!/usr/bin/env bash
# Exports SmolLM2-135M in each form that language.py races, and Whisper tiny, into FOLDER. It takes about ten minutes.
#
#   export_language_models.sh FOLDER
#
# It needs torch, transformers 4.57, optimum-onnx 0.1, onnxruntime 1.32, onnxruntime-genai 0.11, onnx_ir and gguf, and
# the programs espeak-ng and llama-quantize.
set -euo pipefail
mkdir -p "$1"/{int8,q4,qdq}
cd "$1"
name=HuggingFaceTB/SmolLM2-135M-Instruct
checkpoint=$(python -c "import huggingface_hub as h; print(h.snapshot_download('$name', allow_patterns=['*.json', '*.safetensors']))")

optimum-cli export onnx -m $name --task text-generation-with-past fp32
optimum-cli export onnx -m openai/whisper-tiny --task automatic-speech-recognition-with-past whisper
for precision in int4 fp32; do
  python -m onnxruntime_genai.models.builder -i "$checkpoint" -o builder_$precision -p $precision -e cpu \
    --extra_options hf_token=false
done

python - <<'QUANTISE'
import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

quantize_dynamic("fp32/model.onnx", "int8/model.onnx", weight_type=QuantType.QInt8)
for folder, form in ("q4", QuantFormat.QOperator), ("qdq", QuantFormat.QDQ):
    quantizer = MatMulNBitsQuantizer(onnx.load("fp32/model.onnx"), block_size=32, quant_format=form)
    quantizer.process()
    quantizer.model.save_model_to_file(f"{folder}/model.onnx")
QUANTISE

espeak-ng -s 160 -w speech.wav "The lighthouse keeper climbed the stairs every evening, just before the sun went down. He
  carried a can of oil, a clean cloth, and a small book in which he wrote down the weather. On clear nights he could see the
  ships far out at sea, and he liked to guess where they were going. When the storms came in winter, he stayed awake until
  morning, so that the light would never go out."
python - <<'FEATURES'
import numpy as np
from transformers import WhisperFeatureExtractor

samples = np.fromfile("speech.wav", np.int16, offset=44) / 32768
samples = np.interp(np.arange(0, samples.size, 22050 / 16000), np.arange(samples.size), samples)
np.save("whisper/features.npy", WhisperFeatureExtractor()(samples, sampling_rate=16000).input_features)
FEATURES

# llama.cpp's copy is only timed, so it needs no tokenizer, and its heads keep their order.
python - "$checkpoint" <<'GGUF'
import sys

import gguf
from safetensors.torch import load_file

writer = gguf.GGUFWriter("f32.gguf", "llama")
writer.add_context_length(8192)
writer.add_embedding_length(576)
writer.add_feed_forward_length(1536)
writer.add_block_count(30)
writer.add_head_count(9)
writer.add_head_count_kv(3)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_vocab_size(49152)
writer.add_tokenizer_model("none")
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 30)
for name, weights in load_file(f"{sys.argv[1]}/model.safetensors").items():
    writer.add_tensor(names.get_name(name, [".weight"]), weights.float().numpy())
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
GGUF
llama-quantize f32.gguf q4_0.gguf Q4_0
rm f32.gguf
