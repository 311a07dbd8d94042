"""Loads tokenizers and pretrained models, once per process."""

from functools import cache, lru_cache
from typing import Any

import pyarrow as pa
import torch
import transformers
from safetensors import SafetensorError

from ral_ray.errors import UserError
from ral_ray.features.revision import is_folder, revision, split_source

POSITIONS_AFTER_PADDING = ("camembert", "mpnet", "roberta", "xlm-roberta")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def load_tokenizer(model: str) -> Any:
    tokenizer = _load(transformers.AutoTokenizer, model, padding_side="right")
    # Without its files, transformers makes up a tokenizer to which every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{_name(model)} has no tokenizer; save it there with `tokenizer.save_pretrained`")
    return tokenizer


def padding_id(model: str) -> int:
    return load_tokenizer(model).pad_token_id or 0


def tokenize(model: str, texts: list[str], max_length: int) -> pa.Table:
    """Columns `ids` and `special`, the second marking the tokens that the tokenizer adds."""
    tokenizer = load_tokenizer(model)
    if max_length > (limit := _length_limit(model)):
        raise UserError(f"classifier.max_length: {_name(model)} reads at most {limit} tokens")
    encoded = tokenizer(texts, truncation=True, max_length=max_length, return_special_tokens_mask=True)
    return pa.table(
        {
            "ids": pa.array(encoded["input_ids"], pa.large_list(pa.int32())),
            "special": pa.array(encoded["special_tokens_mask"], pa.large_list(pa.int8())),
        }
    )


def tokenize_in_windows(
    model: str, texts: list[str], max_length: int, window: int, prompt: str
) -> list[list[list[int]]]:
    """Each text's windows: `max_length` tokens at most in all, each with special tokens and the prompt."""
    tokenizer = load_tokenizer(model)
    window = min(window or max_length, max_length, _length_limit(model))
    special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    opening = special.index(0) + len(tokenizer(prompt.rstrip(), add_special_tokens=False)["input_ids"])
    closing = special[::-1].index(0)
    if (step := window - opening - closing) < 1:
        raise UserError(f"classifier.prompt: it leaves no room for a text among {window} tokens")
    kept = max(window, max_length - (max_length - 1) // window * (opening + closing))
    windows = []
    for ids in tokenizer([prompt + text for text in texts], truncation=True, max_length=kept)["input_ids"]:
        end = len(ids) - closing
        starts = range(opening, max(end, opening + 1), step)
        windows.append([ids[:opening] + ids[start : min(start + step, end)] + ids[end:] for start in starts])
    return windows


def is_causal(encoder: Any) -> bool:
    """Whether the first token is blind to the rest. No field of the config says so for every architecture."""
    ids = torch.tensor([[5, 6], [5, 7]], device=encoder.device)
    with torch.no_grad():
        first = encoder.eval()(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[:, 0]
    return torch.allclose(first[0], first[1], rtol=0, atol=1e-6 * first.abs().max().item())


@lru_cache(maxsize=4)
def load_encoder(model: str, dtype: torch.dtype) -> Any:
    """Shared within the process: copy it before training it."""
    name = f"classifier.model: {_name(model)}"
    if _load(transformers.AutoConfig, model).is_encoder_decoder:
        raise UserError(f"{name} has a decoder; give an encoder such as BERT")
    encoder, loading = _load(transformers.AutoModel, model, dtype=dtype, output_loading_info=True)
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise UserError(f"{name} lacks {len(missing)} weights, which would be random, such as {missing[0]}")
    ids = torch.tensor([[0, len(load_tokenizer(model)) - 1]])
    try:
        with torch.no_grad():
            encoder.eval()(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state.sum()
    except Exception as error:  # each architecture fails in a way of its own
        raise UserError(f"{name} does not turn its tokenizer's tokens into vectors: {error}") from None
    return encoder


@lru_cache(maxsize=1)
def load_language_model(model: str, dtype: torch.dtype) -> torch.nn.Module:
    refusal = UserError(f"rankers.alps.model: {_name(model)} has no trained masked-language-model head")
    if type(_load(transformers.AutoConfig, model)) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise refusal
    network, loading = _load(transformers.AutoModelForMaskedLM, model, dtype=dtype, output_loading_info=True)
    if loading["missing_keys"]:
        raise refusal
    return network.eval()


@cache
def _length_limit(model: str) -> int:
    limit, config = load_tokenizer(model).model_max_length, _load(transformers.AutoConfig, model)
    unused = config.pad_token_id + 1 if config.model_type in POSITIONS_AFTER_PADDING else 0
    return min(limit, getattr(config, "max_position_embeddings", limit) - unused)


def _load(loader: Any, source: str, **options: Any) -> Any:
    model, pin = _name(source), revision(source)
    try:
        return loader.from_pretrained(
            model, revision=None if is_folder(model) else pin, trust_remote_code=False, **options
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise UserError(f"cannot load the model {model}: {str(error).strip().splitlines()[0]}") from None


def _name(source: str) -> str:
    return split_source(source)[0]
