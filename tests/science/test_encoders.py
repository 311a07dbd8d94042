"""How texts are read: in windows, with the encoder's own usage, in any language."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from small_runs import FINETUNE, fit, macro_f1, small_bert, trainer

from ral_ray import Model
from ral_ray.classifiers.choices import choose, describe
from ral_ray.config.classifier import ENGLISH_MODEL, MULTILINGUAL_MODEL, PLAIN_USAGE, ClassifierConfig
from ral_ray.corpus.language import language_of
from ral_ray.errors import UserError
from ral_ray.exported.saving import save_model
from ral_ray.features.encoders import Embeddings
from ral_ray.features.hardware import one_thread
from ral_ray.features.int8 import Int8Linear, load_int8_encoder
from ral_ray.features.models import is_causal, load_encoder, load_tokenizer, tokenize_in_windows

ENGLISH = [
    "The pump leaks at the shaft seal.",
    "BRCA1 c.68_69del",
    "Hypoplasia of the corpus callosum",
    "M8x1.25",
]
GERMAN = ["Die Pumpe ist an der Wellendichtung undicht.", "Der Motor wird nach einer Stunde zu heiß."]
x86 = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="int8 is for x86"
)


def embed(texts, **settings):
    [feature] = Embeddings.of(ClassifierConfig(**{"model": small_bert(), "precision": "fp32"} | settings))
    return np.array(feature.compute(texts)["vector"].to_pylist())


def saved(folder, encoder, **files):
    encoder.save_pretrained(folder)
    load_tokenizer(small_bert()).save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    names = {
        "pooling": "1_Pooling/config",
        "length": "sentence_bert_config",
        "prompts": "config_sentence_transformers",
    }
    for key, content in files.items():
        (folder / f"{names[key]}.json").write_text(json.dumps(content))
    return str(folder)


@pytest.fixture(scope="module")
def with_usage(tmp_path_factory):
    return saved(
        tmp_path_factory.mktemp("encoder"),
        load_encoder(small_bert(), torch.float32),
        pooling={"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        length={"max_seq_length": 16},
        prompts={"prompts": {"query": "find: ", "Classification": "topic: "}},
    )


@settings(deadline=None)
@given(st.integers(1, 90), st.integers(8, 80), st.integers(8, 40), st.sampled_from(["", "topic: "]))
def test_windows_hold_the_start_of_a_text_in_order_and_within_the_limits(words, max_length, window, prompt):
    tokenizer, text = load_tokenizer(small_bert()), " ".join(map(str, range(words)))
    [windows] = tokenize_in_windows(small_bert(), [text], max_length, window, prompt)
    *opening, closing = tokenizer(prompt)["input_ids"]
    assert all(
        ids[: len(opening)] == opening and ids[-1] == closing and len(ids) <= window for ids in windows
    )
    read = [token for ids in windows for token in ids[len(opening) : -1]]
    assert read == tokenizer(text, add_special_tokens=False)["input_ids"][: len(read)]
    used = sum(map(len, windows))
    assert used <= max_length and (len(read) == words or used >= max_length - 2 * (len(opening) + 1))


def test_the_end_of_a_long_text_counts_even_beyond_the_models_own_limit():
    texts = ["the valve " * 300 + end * 100 for end in ("leaks ", "burns ")]
    assert np.allclose(*embed(texts), atol=1e-5)
    assert not np.allclose(*embed(texts, max_length=1024), atol=1e-2)


@pytest.mark.parametrize("pooling", ["mean", "cls", "last", "max"])
def test_a_texts_vector_does_not_depend_on_its_company(pooling):
    texts = [*ENGLISH, " ".join(ENGLISH * 3)]
    alone = np.vstack([embed([text], window=16, pooling=pooling) for text in texts])
    assert np.allclose(embed(texts, window=16, pooling=pooling), alone, atol=1e-4)


def wide_bert(folder, outlier=1):
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 4}
    encoder = transformers.BertModel(transformers.BertConfig(**sizes, initializer_range=0.06))
    # One huge dimension, which the layers ignore but which sets the scale of their inputs.
    encoder.embeddings.LayerNorm.bias.data[0] = outlier
    attention = encoder.encoder.layer[0].attention
    for layer in (attention.self.query, attention.self.key, attention.self.value):
        layer.weight.data[:, 0] = 0
    attention.output.dense.bias.data[0] = -outlier
    return saved(folder, encoder)


@x86
def test_int8_gives_nearly_the_same_vectors_in_any_company(tmp_path, monkeypatch):
    monkeypatch.setattr("ral_ray.features.inference.suits_hardware", lambda: True)
    model, texts = wide_bert(tmp_path), [*ENGLISH, *GERMAN, "The seal leaks at the pump shaft."]
    rounded, exact = (embed(texts, model=model, precision=precision) for precision in ("auto", "fp32"))
    assert 1e-3 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05
    alone = np.vstack([embed([text], model=model, precision="auto") for text in texts])
    assert np.allclose(rounded, alone, atol=1e-5)


@x86
def test_int8_sums_do_not_saturate_and_a_model_that_rounds_badly_stays_in_floats(tmp_path):
    linear, inputs = torch.nn.Linear(256, 64, bias=False), torch.ones(40, 256)
    linear.weight.data = torch.tensor([1.0, -1.0]).repeat(32)[:, None].repeat(1, 256)
    assert torch.allclose(Int8Linear(linear)(inputs), linear(inputs))
    assert load_int8_encoder(wide_bert(tmp_path, outlier=1000)) is None


def test_an_encoder_is_used_as_its_own_files_say_unless_a_setting_differs(with_usage):
    chosen = choose(ClassifierConfig(model=with_usage), "en", False)
    assert (chosen.pooling, chosen.prompt, chosen.window) == ("cls", "topic: ", 16)
    inputs = load_tokenizer(small_bert())(f"topic: {ENGLISH[0]}", return_tensors="pt")
    expected = load_encoder(small_bert(), torch.float32)(**inputs).last_hidden_state[:, 0].detach()
    assert np.allclose(embed(ENGLISH[:1], model=with_usage), expected, atol=1e-5)
    assert np.allclose(embed(ENGLISH, model=with_usage, pooling="mean", prompt="", window=0), embed(ENGLISH))
    with pytest.raises(UserError, match="no room"):
        embed(ENGLISH, model=with_usage, prompt="a very long prompt " * 4)


def with_modules(folder, *kinds):
    model = saved(folder, load_encoder(small_bert(), torch.float32), pooling={"pooling_mode_cls_token": True})
    paths = {"Transformer": ""} | {kind: f"{at}_{kind}" for at, kind in enumerate(("Pooling", *kinds), 1)}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()]
    (folder / "modules.json").write_text(json.dumps(modules))
    return model


@pytest.mark.parametrize(
    ("name", "write"), [("model.safetensors", save_file), ("pytorch_model.bin", torch.save)]
)
def test_layers_after_the_pooling_are_applied_and_exported(name, write, corpus, tmp_path):
    model, linear = with_modules(tmp_path / "own", "Dense", "Normalize"), torch.nn.Linear(128, 32)
    (dense := tmp_path / "own" / "2_Dense").mkdir()
    config = {
        "in_features": 128,
        "out_features": 32,
        "activation_function": "torch.nn.modules.activation.Tanh",
    }
    (dense / "config.json").write_text(json.dumps(config))
    write({f"linear.{key}": weights for key, weights in linear.state_dict().items()}, dense / name)
    pooled = torch.tensor(embed(ENGLISH, model=model, dense_layers=False), dtype=torch.float32)
    expected = torch.nn.functional.normalize(linear(pooled).tanh()).detach()
    assert np.allclose(embed(ENGLISH, model=model), expected, atol=1e-5)

    fit(learner := trainer(corpus, model=model, precision="fp32"), corpus, 80)
    save_model(tmp_path / "model", learner.model(), dict.fromkeys(corpus.label_keys, ""), 80)
    scores = Model(tmp_path / "model").scores(corpus.splits["pool"].texts[:50].to_pylist())
    assert scores == pytest.approx(learner.probabilities(np.arange(50)), abs=5e-3)
    assert not list((tmp_path / "model").rglob("*.bin"))


def test_a_usage_that_cannot_be_followed_is_refused(tmp_path):
    with pytest.raises(UserError, match="2_LSTM is no plain Dense layer"):
        embed(ENGLISH, model=with_modules(tmp_path / "lstm", "LSTM"))
    model, pooling = with_modules(tmp_path / "own"), tmp_path / "own" / "1_Pooling" / "config.json"
    pooling.write_text(json.dumps({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}))
    with pytest.raises(UserError, match="pools by cls_token and max_tokens"):
        embed(ENGLISH, model=model)
    pooling.unlink()
    with pytest.raises(UserError, match="is missing"):
        embed(ENGLISH, model=model)
    assert embed(ENGLISH, model=model, pooling="cls").shape == (4, 128)


def test_offline_a_file_counts_as_absent_only_if_the_hub_has_said_so(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    given = ClassifierConfig(model="my/encoder", revision="a" * 40)
    with pytest.raises(UserError, match="never downloaded"):
        choose(given, "en", False)
    assert choose(given.model_copy(update=PLAIN_USAGE), "en", False).pooling == "mean"
    (absent := tmp_path / "models--my--encoder" / ".no_exist" / given.revision).mkdir(parents=True)
    (absent / "modules.json").touch()
    assert choose(given, "en", False).pooling == "mean"


def test_a_plain_model_is_taken_by_its_name_on_the_hub():
    given = ClassifierConfig(model="google/bert_uncased_L-2_H-128_A-2", revision=Path(small_bert()).name)
    assert choose(given, "en", False).model_dump(include=set(PLAIN_USAGE)) == PLAIN_USAGE


def test_several_encoders_are_joined_and_exported_with_their_usage(with_usage, corpus, tmp_path):
    learner, rows = trainer(corpus, more_models=[with_usage], precision="fp32"), np.arange(50)
    fit(learner, corpus, 80)
    assert learner.representations(rows).shape == (50, 256)
    save_model(tmp_path / "model", learner.model(), dict.fromkeys(corpus.label_keys, ""), 80)
    scores = Model(tmp_path / "model").scores(corpus.splits["pool"].texts[:50].to_pylist())
    assert scores == pytest.approx(learner.probabilities(rows), abs=5e-3)


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (ENGLISH, "en"),
        (ENGLISH * 5 + GERMAN, "en"),
        (ENGLISH + GERMAN, "de"),
        (["泵的轴封处漏水。", "电机运行一小时后过热。"], "zh"),
        (["123", "4.5"], "en"),
        ([], "en"),
    ],
)
def test_the_language_is_english_unless_many_texts_are_clearly_not(texts, language):
    assert language_of(pa.array(texts, pa.string())) == language


def test_other_languages_get_the_multilingual_model_unless_one_is_named():
    plugin = ClassifierConfig(kind="my:Classifier")  # which needs no download
    assert choose(plugin, "en", False).model == ENGLISH_MODEL
    chosen = choose(plugin, "de", False)
    assert chosen.model == MULTILINGUAL_MODEL
    [note] = describe(plugin, chosen, "de", pa.array(GERMAN))
    assert "not in English (de)" in note and MULTILINGUAL_MODEL in note
    assert choose(ClassifierConfig(model=ENGLISH_MODEL), "de", False).model == ENGLISH_MODEL


def test_what_is_left_unread_is_reported():
    given = ClassifierConfig(model=small_bert(), max_length=52)
    chosen = choose(given, "en", False)
    [note] = describe(given, chosen, "en", pa.array(["pump " * 150, "valve " * 46]))
    assert note.startswith("50% of the texts") and "50% of all tokens" in note
    assert describe(given, chosen, "en", pa.array(ENGLISH)) == []


def test_a_causal_encoder_learns_from_its_last_token(corpus, tmp_path):
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=30522, n_embd=32, n_layer=1, n_head=2, n_positions=32)
    model = saved(tmp_path, causal := transformers.GPT2Model(config))
    assert is_causal(causal) and not is_causal(load_encoder(small_bert(), torch.float32))
    spreads = {}
    for token in ("auto", "first"):
        learner = trainer(corpus, **FINETUNE, model=model, head_token=token)
        fit(learner, corpus, 48)
        spreads[token] = learner.probabilities(np.arange(50)).std(0).max()
    assert spreads["first"] < 1e-3 < spreads["auto"]


def test_by_default_a_new_head_learns_faster_than_the_encoder(corpus):
    scores = []
    for rate in ({"head_learning_rate": None}, {}):
        fit(learner := trainer(corpus, kind="finetune", recipe="paper", epochs=4, **rate), corpus, 240)
        scores.append(macro_f1(learner, corpus))
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_the_number_of_threads_changes_no_embedding(precision, corpus):
    [feature] = Embeddings.of(ClassifierConfig(model=ENGLISH_MODEL, precision=precision))
    texts = corpus.splits["pool"].texts[:60].to_pylist()
    with one_thread():
        alone = feature.compute(texts)
        torch.set_num_threads(3)
        assert feature.compute(texts).equals(alone)
        assert torch.get_num_threads() == 3
