import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from small_runs import FINETUNE, small_bert, trial

from ral_ray.classifiers import frozen, kernel
from ral_ray.classifiers.finetune import FineTuned
from ral_ray.classifiers.heads import Convolutions, Network
from ral_ray.classifiers.text_space import TextSpace
from ral_ray.classifiers.trainer import Trainer
from ral_ray.encoding.batches import training_batches
from ral_ray.encoding.features import Tokens
from ral_ray.errors import UserError
from ral_ray.pool.pool import Pool
from ral_ray.pool.texts import Context, Texts


def context(corpus, **classifier):
    return Context(Texts(Pool(corpus)), trial("random", classifier=classifier).method, 0)


def fit(trainer, corpus, count):
    rows = np.arange(count)
    return trainer.fit(rows, corpus.splits["pool"].labels[rows].toarray(), np.random.default_rng(0))


def trainer(corpus, **classifier):
    return Trainer(Pool(corpus), trial("random", classifier=classifier).method, 0)


@pytest.mark.parametrize(
    "classifier", [{}, FINETUNE | {"epochs": 8}, FINETUNE | {"epochs": 5, "head": "cnn"}]
)
def test_more_labels_give_a_better_classifier(classifier, corpus):
    learner = trainer(corpus, **classifier)
    fit(learner, corpus, 10)
    before = learner.test().macro_f1
    fit(learner, corpus, 400)
    assert learner.test().macro_f1 > before + 0.15


def test_the_kernel_head_is_kernel_ridge_regression(corpus):
    points = TextSpace(context(corpus)).points("pool", np.arange(50))
    targets = corpus.splits["pool"].labels[:50].toarray().astype(float)
    expected = (
        KernelRidge(alpha=0.3, kernel="precomputed").fit(kernel.kernel(points, points), targets).dual_coef_
    )
    assert kernel.solve_ridge(points, targets, 50) == pytest.approx(expected, abs=1e-4)


def test_labels_beyond_the_basis_still_help(corpus, monkeypatch):
    monkeypatch.setattr(frozen, "MAX_BASIS", 150)
    assert (
        fit(trainer(corpus), corpus, 600).validation_loss
        < 0.93 * fit(trainer(corpus), corpus, 150).validation_loss
    )


def test_frozen_predictions_depend_neither_on_earlier_fits_nor_on_what_is_kept(corpus, monkeypatch):
    stepwise, direct = trainer(corpus), trainer(corpus)
    for count in (7, 40, 41, 90):
        fit(stepwise, corpus, count)
    expected = stepwise.probabilities(np.arange(600))
    monkeypatch.setattr(frozen, "MAX_KEPT_BYTES", 0)
    fit(direct, corpus, 90)
    assert np.array_equal(direct.probabilities(np.array([599, 3, 520])), expected[[599, 3, 520]])


def test_fine_tuning_stops_early_and_keeps_the_best_epoch(corpus, monkeypatch):
    losses, original = [], FineTuned._validation_loss
    monkeypatch.setattr(
        FineTuned, "_validation_loss", lambda *args: losses.append(original(*args)) or losses[-1]
    )
    result = fit(trainer(corpus, kind="finetune", epochs=60, patience=2, learning_rate=3e-3), corpus, 30)
    assert len(losses) == np.argmin(losses) + 3 < 60
    assert result.validation_loss == pytest.approx(min(losses))
    assert result.optimiser_steps == 2 * len(losses)


@pytest.mark.parametrize("carry_over", [True, False])
def test_weights_carry_over_only_if_asked(carry_over, corpus):
    learner = trainer(corpus, **FINETUNE, carry_over=carry_over)
    first, second = fit(learner, corpus, 30), fit(learner, corpus, 30)
    assert (second.validation_loss < first.validation_loss) if carry_over else (second == first)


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
