"""Scores per label, from the predictions of real trials."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support
from small_runs import settings

from ral_ray.corpus.summary import summarise
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.manifest import update_manifest
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.reporting.publish import publish
from ral_ray.util.executor import Executor


def test_each_label_has_scikit_learns_scores_under_its_own_name(corpus, tmp_path):
    folder, config = RunFolder(str(tmp_path)), settings(strategies=["random"], seeds=[0, 1], budget=15)
    expected = []
    for trial in update_manifest(
        folder, Experiment.model_validate(config), {"hpo": summarise(corpus)}
    ).trials:
        running = RecordedTrial(trial, Dataset.of(corpus), folder, Executor())
        while not running.record.finished:
            running.step()
        gold, predicted = corpus.splits["test"].labels.toarray(), folder.test_predictions(trial)[0]
        expected.append(precision_recall_fscore_support(gold, predicted, zero_division=0))
    results = publish(folder)
    found = results.tables["labels"].set_index("label").loc[corpus.label_keys]
    assert np.allclose(found[["precision", "recall", "f1", "test_texts"]].T, np.mean(expected, axis=0))
    assert found["f1"].mean() == pytest.approx(results.comparison["macro_f1"].item())
    assert results.comparison["devices"].item() == running.record.rounds[0].device != ""
    label, row = found["test_texts"].idxmax(), found.loc[found["test_texts"].idxmax()]
    cells = f"{label}</td><td>{row['test_texts']}</td><td>{row['precision']:.3f}</td>"
    assert cells in folder.store.read("report.html").decode()
