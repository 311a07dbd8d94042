"""From stored runs to published files: baselines, several runs in one report, and what may be replaced."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from stored_runs import as_grid, edit_json, trial_named, unpack

from ral_ray.cli import main
from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.reporting import publish as publishing
from ral_ray.reporting.publish import publish
from ral_ray.reporting.results import load_results


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Drawing is tested elsewhere, and takes most of the time.
    monkeypatch.setattr(publishing, "render", lambda figure: {"png": b"png", "pdf": b"pdf"})
    return unpack(tmp_path)


def edit_trials(folder, change):
    """`change` alters a trial's settings in place, or returns False to drop it from the run."""
    names = [trial.folder for trial in folder.manifest().trials]
    edit_json(
        folder,
        "run.json",
        lambda run: run.update(trials=[t for t in run["trials"] if change(t) is not False]),
    )
    for name in names:
        edit_json(folder, f"{name}/trial.json", lambda record: change(record["trial"]))


def copy_of(name):
    return RunFolder(str(shutil.copytree("finished", name)))


def ranking(*outputs, **options):
    return load_results(*outputs, **options).comparison.set_index("strategy")


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["report", *arguments])
    return ended.value.code


@pytest.mark.parametrize(
    "settings", [{"initial_size": 13}, {"budget": 31}, {"classifier": {"model": "other"}}]
)
def test_a_strategy_with_no_like_baseline_has_none(runs, settings):
    edit_trials(runs[0], lambda trial: trial["method"].update(settings if trial["strategy"] == "ral" else {}))
    rows = ranking("finished")
    assert (rows.loc["ral", "verdict"], rows.loc["ral-plus", "baseline"]) == ("no baseline", "random")
    assert rows.loc["ral", ["difference", "labels_saved"]].isna().all()


def test_a_strategy_meets_the_variant_of_the_baseline_that_has_its_classifier(runs):
    tuned = trial_named(runs[0], "reports/paper-u10/seed0").method.classifier.model_dump(mode="json")
    edit_trials(
        runs[0], lambda t: t["method"].update({"classifier": tuned} if t["strategy"] == "ral" else {})
    )
    assert ranking("finished").loc["ral", "baseline"] == "paper"


def test_a_baseline_must_start_from_the_same_texts(runs):
    name = f"{trial_named(runs[0], 'reports/ral/seed1').folder}/trial.json"
    edit_json(runs[0], name, lambda record: record["rounds"][0]["ids"].__setitem__(0, "another"))
    assert ranking("finished").loc["ral", "verdict"] == "no baseline"


def test_any_strategy_can_be_the_baseline():
    rows = ranking("finished", baseline="ral")
    assert rows.loc[["ral", "paper"], "verdict"].tolist() == ["baseline", "no baseline"]
    assert rows.loc["random", "difference"] == pytest.approx(-0.029341, abs=1e-6)
    with pytest.raises(UserError, match=r"no strategy 'rall'.*ral"):
        load_results("finished", baseline="rall")


def test_no_file_outlives_its_data(runs):
    folder = runs[1]
    folder.store.write(
        f"{folder.manifest().trials[0].folder}/error.txt", b'File "mine.py"\nValueError: <planted>'
    )
    assert publish(folder).tables["unfinished"]["error"].dropna().tolist() == ["ValueError: <planted>"]
    assert b"mine.py&#34;\nValueError: &lt;planted&gt;" in folder.store.read("report.html")
    shutil.copytree("finished/trials", "unfinished/trials", dirs_exist_ok=True)
    publish(folder)
    assert not Path("unfinished/tables/unfinished.csv").exists()
    assert Path("unfinished/figures/reliance-reports.pdf").exists()
    edit_json(folder, "run.json", lambda run: run.update(corpora={}, trials=[]))
    publish(folder)
    assert (folder.store.names("figures"), folder.store.names("tables")) == ([], ["comparison.csv"])


def test_what_the_release_published_and_what_a_person_wrote_is_kept(runs, caplog):
    table, own = Path("unfinished/tables/comparison.csv"), Path("unfinished/figures/curves-mine.png")
    stale = Path("unfinished/tables/unfinished.csv").read_bytes()
    own.write_text("mine")
    shutil.copytree("finished/trials", "unfinished/trials", dirs_exist_ok=True)
    publish(runs[1])
    assert not Path("unfinished/tables/unfinished.csv").exists() and own.read_text() == "mine"
    assert [path.read_bytes() for path in Path("unfinished/kept/tables").glob("unfinished-*")] == [stale]
    shutil.rmtree("unfinished/kept")
    table.write_text("my notes")
    for _ in range(2):
        publish(runs[1])
    (kept,) = Path("unfinished/kept").rglob("*.*")
    assert kept.read_text() == "my notes" and caplog.text.count(kept.name) == 1
    assert len(pd.read_csv(table)) == 5


def test_two_runs_pool_their_seeds_and_count_a_shared_trial_once(runs):
    whole = ranking("finished")
    edit_trials(copy_of("second"), lambda trial: trial["seed"] == 1 or trial["strategy"] == "random")
    edit_trials(runs[0], lambda trial: trial["seed"] == 0)
    before = runs[0].store.read("report.html")
    assert command("finished", "second") == 0
    pooled = pd.read_csv("runs/finished-vs-second/tables/comparison.csv", index_col="strategy")
    assert pooled["macro_f1"].to_dict() == pytest.approx(whole["macro_f1"].to_dict())
    assert set(pooled["seeds"]) == {2} and runs[0].store.read("report.html") == before
    assert command("finished", "second", "--out", "finished") == 1


def test_a_strategy_that_differs_between_runs_is_kept_apart():
    other = copy_of("second")
    edit_trials(
        other, lambda t: t["method"]["agent"].update({"gamma": 0.5} if t["strategy"] == "ral" else {})
    )
    name = f"{trial_named(other, 'reports/ral-plus/seed0').folder}/trial.json"
    edit_json(other, name, lambda record: record["rounds"][-1].update(macro_f1=0.1))
    rows = ranking("finished", "second")
    apart = {f"{strategy}@{run}" for strategy in ("ral", "ral-plus") for run in ("finished", "second")}
    assert set(rows.index) == {*apart, "random", "paper", "residual"}
    assert set(rows.loc[list(apart), "baseline"]) == {"random"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda run: run["corpora"]["reports"].update(fingerprint="x"), "splits of 'reports' differ"),
        (lambda run: run.update(corpora={"other": run["corpora"]["reports"]}), "no dataset in common"),
    ],
)
def test_runs_on_other_data_are_refused(change, reason, capsys):
    edit_json(copy_of("second"), "run.json", change)
    assert command("finished", "second") == 1
    assert reason in capsys.readouterr().err and not Path("runs").exists()


def test_runs_with_another_budget_or_encoder_are_refused():
    edit_trials(copy_of("longer"), lambda trial: trial["method"].update(budget=40))
    with pytest.raises(UserError, match="budget is 30 in one and 40 in the other"):
        load_results("finished", "longer")
    edit_trials(copy_of("other"), lambda trial: trial["method"]["classifier"].update(model="big"))
    with pytest.raises(UserError, match=r"classifier\.model is encoder in one and big in the other"):
        load_results("finished", "other")


def test_runs_with_another_revision_of_the_encoder_are_refused_and_of_a_method_kept_apart(runs):
    edit_trials(runs[0], lambda t: t.update(origin={"model encoder": "a", f"method {t['strategy']}": "1"}))
    edit_trials(
        copy_of("edited"), lambda t: t["origin"].update({"method ral": "2"} if t["strategy"] == "ral" else {})
    )
    assert {"ral@finished", "ral@edited", "ral-plus"} <= set(ranking("finished", "edited").index)
    edit_trials(copy_of("swapped"), lambda trial: trial["origin"].update({"model encoder": "b"}))
    with pytest.raises(UserError, match="revision of the model encoder is a in one and b in the other"):
        load_results("finished", "swapped")


def test_a_grids_keys_are_columns_and_each_cell_meets_its_own_baseline(runs):
    results = publish(as_grid(runs[0]))
    keys = ["dataset", "data.max_pool", "budget", "strategy", "agent.gamma"]
    for name in ("curves.csv", "picks.csv", "tables/comparison.csv", "tables/pairwise.csv"):
        assert list(pd.read_csv(f"finished/{name}"))[:5] == keys
    table = results.comparison
    assert len(table) == 16 and set(table["dataset"]) == {"reports"}
    assert table["agent.gamma"].isna().equals(table["strategy"] != "ral")
    ral = table[table["strategy"] == "ral"].groupby("agent.gamma")
    assert ral["difference"].agg(["min", "max"]).round(4).to_numpy().tolist() == [[0.0293] * 2, [0.0393] * 2]
    assert ral["rank"].agg(set).to_dict() == {0.5: {2}, 0.9: {1}}
    assert results.tables["ranks"].empty  # two pools of one corpus are not two datasets


def test_the_model_that_was_chosen_counts_and_not_the_word_auto(runs):
    def choose(trial):
        trial["method"]["classifier"]["model"] = "auto"
        trial["chosen"] = {"classifier": {"model": "other" if trial["strategy"] == "ral" else "encoder"}}

    edit_trials(runs[0], choose)
    assert ranking("finished").loc[["ral", "ral-plus"], "baseline"].isna().tolist() == [True, False]


def test_a_curve_that_ends_with_another_classifier_has_no_area_and_no_saving(runs):
    def change(manifest):
        for trial in manifest["trials"]:
            trial["method"]["final_classifier"] = trial["method"]["classifier"] | {"max_length": 8}

    edit_json(folder := runs[0], "run.json", change)
    results = load_results(folder.store.address)
    assert results.comparison["difference"].notna().any()
    assert results.comparison[["area", "labels_saved", "labels_saved_note"]].isna().all(axis=None)
    assert set(results.tables["pairwise"]["measure"]) == {"macro_f1", "micro_f1"}
    with pytest.raises(SystemExit, match="0"):
        main(["report", folder.store.address])
    assert ">nan" not in folder.store.read("report.html").decode()
