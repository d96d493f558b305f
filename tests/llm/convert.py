"""convert.py REPOSITORY FILE: downloads a Llama-shaped model from Hugging Face and writes it as GGUF, for llama.cpp."""
import json
import struct
import sys

import gguf
import numpy
from huggingface_hub import hf_hub_download

repository, target = sys.argv[1:]
config, tokenizer, settings = (json.load(open(hf_hub_download(repository, name + ".json"))) for name in ("config", "tokenizer", "tokenizer_config"))
writer = gguf.GGUFWriter(target, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(vocabulary)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in vocabulary])
writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(settings["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
stored = numpy.memmap(hf_hub_download(repository, "model.safetensors"), mode="r")
start = 8 + struct.unpack("<Q", stored[:8])[0]
for name, about in json.loads(bytes(stored[8:start])).items():
    if name == "__metadata__":
        continue
    assert about["dtype"] == "BF16", about
    halves = stored[start + about["data_offsets"][0] : start + about["data_offsets"][1]].view(numpy.uint16)
    weights = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(about["shape"])
    # llama.cpp rotates neighbouring pairs of a head's dimensions, and these weights pair its two halves.
    heads = config["num_attention_heads"] if "q_proj" in name else config["num_key_value_heads"] if "k_proj" in name else 0
    if heads:
        weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
