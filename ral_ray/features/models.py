"""Loads tokenizers and pretrained models, once per process."""

from functools import cache, lru_cache
from typing import Any

import pyarrow as pa
import torch
import transformers

from ral_ray.errors import UserError

POSITIONS_AFTER_PADDING = ("camembert", "mpnet", "roberta", "xlm-roberta")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def load_tokenizer(model: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(model, padding_side="right")


def padding_id(model: str) -> int:
    return load_tokenizer(model).pad_token_id or 0


def tokenize(model: str, texts: list[str], max_length: int) -> pa.Table:
    """Columns `ids` and `special`, the second marking the tokens that the tokenizer adds."""
    tokenizer = load_tokenizer(model)
    if max_length > (limit := _length_limit(model)):
        raise UserError(f"classifier.max_length: {model} reads at most {limit} tokens")
    encoded = tokenizer(texts, truncation=True, max_length=max_length, return_special_tokens_mask=True)
    return pa.table(
        {
            "ids": pa.array(encoded["input_ids"], pa.large_list(pa.int32())),
            "special": pa.array(encoded["special_tokens_mask"], pa.large_list(pa.int8())),
        }
    )


@lru_cache(maxsize=2)
def load_encoder(model: str, dtype: torch.dtype) -> Any:
    """Shared within the process: copy it before training it."""
    if transformers.AutoConfig.from_pretrained(model).is_encoder_decoder:
        raise UserError(f"classifier.model: {model} has a decoder; give an encoder such as BERT")
    return transformers.AutoModel.from_pretrained(model, dtype=dtype).eval()


@lru_cache(maxsize=1)
def load_language_model(model: str, dtype: torch.dtype) -> torch.nn.Module:
    refusal = UserError(f"rankers.alps.model: {model} has no trained masked-language-model head")
    if type(transformers.AutoConfig.from_pretrained(model)) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise refusal
    network, loading = transformers.AutoModelForMaskedLM.from_pretrained(
        model, dtype=dtype, output_loading_info=True
    )
    if loading["missing_keys"]:
        raise refusal
    return network.eval()


@cache
def _length_limit(model: str) -> int:
    limit, config = load_tokenizer(model).model_max_length, transformers.AutoConfig.from_pretrained(model)
    unused = config.pad_token_id + 1 if config.model_type in POSITIONS_AFTER_PADDING else 0
    return min(limit, getattr(config, "max_position_embeddings", limit) - unused)
