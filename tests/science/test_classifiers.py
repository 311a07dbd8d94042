from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from small_runs import FINETUNE, fit, macro_f1, play, small_bert, small_corpus, trainer, trial

from ral_ray.classifiers.finetune import training
from ral_ray.classifiers.finetune.classifier import FineTuner
from ral_ray.classifiers.finetune.heads import BERT_LAYOUTS, Convolutions, FirstToken, Network
from ral_ray.errors import UserError
from ral_ray.features.batches import training_batches
from ral_ray.features.encoders import Tokens
from ral_ray.features.models import load_encoder, load_tokenizer
from ral_ray.features.texts import Texts


@pytest.mark.parametrize(
    "classifier", [{}, FINETUNE | {"epochs": 8}, FINETUNE | {"epochs": 5, "head": "cnn"}]
)
def test_more_labels_give_a_better_classifier(classifier, corpus):
    learner = trainer(corpus, **classifier)
    fit(learner, corpus, 10)
    before = macro_f1(learner, corpus)
    fit(learner, corpus, 400)
    assert macro_f1(learner, corpus) > before + 0.15


def test_fine_tuning_stops_early_and_keeps_the_best_epoch(corpus, monkeypatch):
    losses, original = [], FineTuner._loss
    monkeypatch.setattr(FineTuner, "_loss", lambda *args: losses.append(original(*args)) or losses[-1])
    result = fit(
        trainer(corpus, **FINETUNE | {"epochs": 60, "patience": 2, "learning_rate": 3e-3}), corpus, 30
    )
    assert len(losses) == np.argmin(losses) + 3 < 60
    assert result.validation_loss == pytest.approx(min(losses))
    assert result.optimiser_steps == 2 * len(losses)


@pytest.mark.parametrize("carry_over", [True, False])
def test_weights_carry_over_only_if_asked(carry_over, corpus):
    learner = trainer(corpus, **FINETUNE, carry_over=carry_over)
    first, second = fit(learner, corpus, 30), fit(learner, corpus, 30)
    assert (second.validation_loss < first.validation_loss) if carry_over else (second == first)


def test_the_default_recipe_starts_as_good_as_the_frozen_classifier_and_never_gets_worse(corpus):
    frozen = fit(trainer(corpus), corpus, 60).validation_loss
    wrecked = fit(trainer(corpus, kind="finetune", learning_rate=1.0, patience=1), corpus, 60)
    assert wrecked.optimiser_steps > 0 and wrecked.validation_loss == pytest.approx(frozen, rel=1e-3)
    assert fit(trainer(corpus, **FINETUNE), corpus, 60).validation_loss > 1.3 * frozen


def test_only_the_papers_recipe_needs_validation_texts():
    corpus = small_corpus(max_validation=0)
    assert 0 < fit(trainer(corpus, kind="finetune", epochs=1), corpus, 60).validation_f1 < 1
    with pytest.raises(UserError, match="needs validation texts"):
        fit(trainer(corpus, **FINETUNE), corpus, 60)


def test_a_final_classifier_is_trained_once_and_changes_no_pick(corpus):
    final = FINETUNE | {"model": small_bert(), "max_length": 24}
    plain, switched = (play(trial("uncertainty", final_classifier=last), corpus) for last in (None, final))
    assert [played.ids for played in switched] == [played.ids for played in plain]
    assert [played.optimiser_steps for played in switched] == [0, 0, 0, 6]
    assert switched[-1].macro_f1 != plain[-1].macro_f1


def test_training_only_the_used_token_embeddings_changes_nothing(corpus, monkeypatch):
    used = fit(trainer(corpus, **FINETUNE), corpus, 40)
    monkeypatch.setattr(training, "training_only", lambda *_: nullcontext())
    assert fit(trainer(corpus, **FINETUNE), corpus, 40).validation_loss == pytest.approx(used.validation_loss)


def test_running_out_of_memory_splits_the_batch_and_changes_nothing(corpus, monkeypatch):
    def loss_after_training(most_texts):
        def limited(network, ids, mask):
            if len(ids) > most_texts:
                raise torch.OutOfMemoryError
            return forward(network.eval(), ids, mask)  # dropout's draws depend on the batch's shape

        monkeypatch.setattr(Network, "forward", limited)
        return fit(trainer(corpus, **FINETUNE, precision="fp32"), corpus, 50)

    forward = Network.forward
    whole, split = loss_after_training(1000), loss_after_training(5)
    assert split.optimiser_steps == whole.optimiser_steps == 6
    assert split.validation_loss == pytest.approx(whole.validation_loss, rel=1e-4)
    with pytest.raises(torch.OutOfMemoryError):
        loss_after_training(0)


def test_the_cnn_head_is_a_convolution_that_ignores_padding():
    torch.manual_seed(0)
    head, hidden = Convolutions(4), torch.randn(1, 9, 4)
    expected = []
    for width, filters in zip((2, 3, 4), head.filters, strict=True):
        weights = filters.weight.view(256, width, 4).transpose(1, 2)
        real = torch.nn.functional.pad(hidden[:, :6].transpose(1, 2), (0, width - 1))
        expected.append(torch.conv1d(real, weights, filters.bias).relu().amax(2))
    assert torch.allclose(head(hidden, torch.arange(9)[None] < 6), torch.cat(expected, 1), atol=1e-6)


@given(st.integers(1, 900), st.integers(1, 30))
def test_an_epoch_has_each_text_once_in_full_batches(count, size):
    rng = np.random.default_rng(count)
    batches = training_batches(rng.integers(3, 99, count), size, rng)
    assert sorted(np.concatenate(batches)) == list(range(count))
    assert len(batches) == -(-count // size) and max(map(len, batches)) <= size


def test_more_tokens_than_the_model_reads_is_refused():
    with pytest.raises(UserError, match="at most 512 tokens"):
        Tokens(small_bert(), 600).compute(["a text"])


@pytest.mark.parametrize("layout", [*BERT_LAYOUTS, "distilbert"])
def test_the_linear_head_reads_the_first_token_of_the_whole_encoder(layout):
    config = transformers.AutoConfig.for_model(
        layout, vocab_size=50, hidden_size=24, num_hidden_layers=2, num_attention_heads=2
    )
    encoder = transformers.AutoModel.from_config(config).eval()
    ids, mask = torch.arange(2, 20).view(3, 6), torch.arange(6) < torch.tensor([[6], [4], [2]])
    whole = encoder(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]
    torch.testing.assert_close(Network(encoder, FirstToken(24), 3).represent(ids, mask), whole)


def test_lengths_beyond_robertas_positions_and_models_with_a_decoder_are_refused(tmp_path):
    transformers.RobertaConfig(max_position_embeddings=34).save_pretrained(roberta := tmp_path / "roberta")
    load_tokenizer(small_bert()).save_pretrained(roberta)
    with pytest.raises(UserError, match="at most 32 tokens"):
        Tokens(str(roberta), 33).compute(["text"])
    transformers.T5Config().save_pretrained(t5 := tmp_path / "t5")
    with pytest.raises(UserError, match="has a decoder"):
        load_encoder(str(t5), torch.float32)


@pytest.mark.parametrize("classifier", [{}, FINETUNE, FINETUNE | {"recipe": "residual"}])
def test_a_model_is_not_changed_by_later_fits_and_predicts_new_texts_alike(classifier, corpus):
    learner, rows = trainer(corpus, **classifier, precision="fp32"), np.arange(100)
    fit(learner, corpus, 40)
    early, expected = learner.model(), learner.probabilities(rows)
    fit(learner, corpus, 90)
    assert not np.allclose(learner.probabilities(rows), expected, atol=0.01)
    new = Texts.new(corpus.splits["pool"].texts[:100].to_pylist())
    for texts, split in ((learner._texts, "pool"), (new, "test")):
        assert early.probabilities(texts, split, rows) == pytest.approx(expected, abs=2e-3)
