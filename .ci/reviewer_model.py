"""Writes SmolLM2-135M-Instruct as a GGUF file, which llama.cpp serves in the second reviewer's test.

Usage: python .ci/reviewer_model.py FILE, where gguf and huggingface_hub are installed.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

gguf, hub, numpy = map(importlib.import_module, ["gguf", "huggingface_hub", "numpy"])


def download(name: str) -> bytes:
    return Path(hub.hf_hub_download(MODEL, name)).read_bytes()


def weights() -> dict[str, Any]:
    """Safetensors is a JSON index and then the numbers, here as the upper halves of 32-bit floats."""
    data = download("model.safetensors")
    start = 8 + int.from_bytes(data[:8], "little")
    index = {name: entry for name, entry in json.loads(data[8:start]).items() if name != "__metadata__"}
    halves = numpy.frombuffer(data, numpy.uint16, offset=start)
    spans = {name: slice(*(offset // 2 for offset in entry["data_offsets"])) for name, entry in index.items()}
    return {
        name: (halves[spans[name]].astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])
        for name, entry in index.items()
    }


def add_tokenizer(writer: Any, config: dict[str, Any]) -> None:
    tokenizer = json.loads(download("tokenizer.json"))
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if id in special else kinds.NORMAL for id in range(len(vocabulary))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])


def main() -> None:
    config, writer = json.loads(download("config.json")), gguf.GGUFWriter(sys.argv[1], "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in weights().items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
            tensor = tensor.reshape(-1, 2, head // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        small = tensor.astype(numpy.float16) if tensor.ndim > 1 else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), small)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
