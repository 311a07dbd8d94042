"""Whole runs through the command line, on real Ray and real MLflow."""

import contextlib
import ipaddress
import re
import signal
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml
from small_runs import Run, assert_mlflow_matches, mlflow_runs, outcome, play, settings

from ral_ray.cli import main
from ral_ray.experiment.folder import RunFolder

BROKEN_RANKERS = """
from ral_ray.rankers.base import Ranker

class Crashing(Ranker):
    def score(self, question, model, rng):
        raise ZeroDivisionError("planted")

class Short(Ranker):
    def score(self, question, model, rng):
        return [1.0]
"""

# Neither can finish until the other has begun.
MEETING_RANKERS = """
import time
from pathlib import Path
from ral_ray.rankers.base import Ranker

class First(Ranker):
    def score(self, question, model, rng):
        here = Path(__file__).parent
        (here / f"{type(self).__name__}.began").touch()
        for _ in range(1200):
            if len(list(here.glob("*.began"))) == 2:
                return rng.random(len(question.candidates))
            time.sleep(0.1)
        raise RuntimeError("the other ranker never began")

class Second(First):
    pass
"""


def records_of(run):
    folder = RunFolder(str(run.output))
    return {record.trial.name: record for record in folder.records(folder.manifest().trials)}


def watch(run):
    """The addresses and the processes that a run uses until it ends."""
    addresses, processes = set(), set()
    while run.process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for process in [run.process, *run.process.children(recursive=True)]:
                processes.add(process)
                sockets = process.net_connections("inet")
                addresses |= {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
                process.cmdline_seen = " ".join(process.cmdline())
        time.sleep(1)
    return addresses, processes


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    variants = {"carried": {"strategy": "ral", "agent": {"transfer_from": "hpo"}}}
    config = settings(
        datasets=["hpo", {"path": "hpo", "name": "twin"}],
        strategies=["ral", "carried", "random", "ral-plus"],
        variants=variants,
    )
    run = Run(folder, config)
    run.addresses, run.processes = watch(run)
    run.folder, run.config, run.database = folder, config, f"sqlite:///{folder}/runs/mlflow.db"
    return run.finish()


def test_it_ends_with_the_results_and_no_log_noise(sweep):
    assert "Running 7 of 7 trials" in sweep.log and "Verdict" in sweep.log
    assert sweep.log.endswith(f"Report: {sweep.output}/report.html\n")
    assert not re.search(r"WARNING|INFO|Warning|pid=|Traceback", sweep.log)


def test_the_report_shows_what_ral_plus_relied_on(sweep):
    shares = pd.read_csv(sweep.output / "tables/reliance.csv").query("dataset == 'hpo'")
    assert shares.groupby("labels").share.sum().to_dict() == pytest.approx({40: 1, 60: 1})
    assert set(shares.query("labels == 40 and share > 0").ranker) > {"gain", "rare-uncertainty"}
    assert (sweep.output / "figures/reliance-hpo.pdf").exists()


def test_concurrent_trials_pick_what_one_alone_picks_without_ray(sweep, corpus):
    for name in ("hpo/ral/seed0", "hpo/random-u15/seed0", "hpo/ral-plus/seed0"):
        record = records_of(sweep)[name]
        assert outcome(record.rounds) == outcome(play(record.trial, corpus))


def test_rankers_score_at_the_same_time(tmp_path):
    (tmp_path / "meeting.py").write_text(MEETING_RANKERS)
    rankers = ["meeting:First", "meeting:Second"]
    run = Run(tmp_path, settings(strategies=["ral"], budget=1, agent={"rankers": rankers})).finish()
    assert list(records_of(run)["hpo/ral/seed0"].rounds[1].rankers) == rankers


def test_a_transferred_policy_goes_on_where_its_source_ended(sweep):
    fresh, carried = (records_of(sweep)[f"twin/{name}/seed0"].rounds[1].agent for name in ("ral", "carried"))
    assert carried["epsilon"] == 0.2 < fresh["epsilon"]


def test_mlflow_has_every_curve_with_its_parameters_and_diagnostics(sweep):
    assert_mlflow_matches(sweep.database, RunFolder(str(sweep.output)))
    agent = mlflow_runs(sweep.database)[2]["hpo/ral/seed0"].data
    assert {"dataset": "hpo", "strategy": "ral", "classifier.kind": "frozen"}.items() <= agent.params.items()
    assert {"agent/epsilon", "agent/td_loss", "agent/reward", "seconds/ranker/alps", "seconds/train"} <= set(
        agent.metrics
    )


def test_it_stays_on_loopback_and_starts_nothing_that_calls_out(sweep):
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in sweep.addresses]
    assert addresses and all(address.is_loopback for address in addresses), addresses
    commands = [getattr(process, "cmdline_seen", "") for process in sweep.processes]
    assert any("raylet" in command for command in commands)
    assert not any("dashboard/dashboard.py" in command for command in commands)


def test_status_shows_each_trial_with_its_score_and_device(sweep, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["status", str(sweep.output)])
    shown, last = capsys.readouterr().out, records_of(sweep)["hpo/ral/seed0"].rounds[-1]
    assert re.search(
        rf"hpo/ral/seed0 +finished +60 of 60 +[\d.]+ +{last.macro_f1:.3f} +cpu +\d\.\d +0:", shown
    )
    assert "7 trials: 7 finished." in shown
    assert (load := re.search(r"Trials kept \d+% of \d+ cores? busy over .*", shown))
    assert load[0] in (sweep.output / "report.html").read_text()


def test_each_trial_records_its_waiting_and_the_memory_of_all_its_processes(sweep):
    usage = pd.read_csv(sweep.output / "tables/usage.csv").query("dataset == 'hpo'").set_index("strategy")
    assert (usage.waiting_seconds > 0).all() and (usage.running_seconds > 0).all()
    assert usage.peak_memory_gb["ral"] > usage.peak_memory_gb["random"] + 0.3 > 0.4
    assert set(zip(usage.device, usage.cpus, usage.gpus, usage.peak_gpu_memory_gb, strict=True)) == {
        ("cpu", 1, 0, 0)
    }


def test_the_report_is_rebuilt_from_the_records(sweep):
    curves = (sweep.output / "curves.csv").read_bytes()
    for name in ("curves.csv", "report.html"):
        (sweep.output / name).unlink()
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(sweep.output)])
    assert (sweep.output / "curves.csv").read_bytes() == curves and (sweep.output / "report.html").exists()


def test_adding_a_strategy_runs_only_the_new_trials(sweep):
    before = records_of(sweep)
    again = Run(
        sweep.folder, sweep.config, "strategies=[random,coinflip]", "resources.max_concurrent=1"
    ).finish()
    after = records_of(again)
    assert "Running 2 of 4 trials" in again.log and len(after) == 9
    assert all(after[name] == record for name, record in before.items())
    assert_mlflow_matches(sweep.database, RunFolder(str(sweep.output)))


def test_the_documented_plugins_work_and_failing_ones_stop_nobody_else(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    code, config = (re.search(f"```{kind}\n(.*?)```", manual, re.DOTALL)[1] for kind in ("python", "yaml"))
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "broken.py").write_text(BROKEN_RANKERS)
    config = settings(**yaml.safe_load(config), resources={"retries": 0})
    config["strategies"] = ["broken:Short", "broken:Crashing", *config["strategies"]]
    run = Run(tmp_path, config).finish(status=1)

    records = records_of(run)
    assert [record.finished for record in records.values()] == [False, False, True, True]
    assert "mine:Longest" in records["hpo/ral/seed0"].rounds[-1].rankers
    assert "failed: ZeroDivisionError: planted" in run.log and "must score each of the 580" in run.log
    assert (
        "broken.py"
        in (run.output / records["hpo/broken:Crashing-u15/seed0"].trial.folder / "error.txt").read_text()
    )
    _, [parent], children = mlflow_runs(f"sqlite:///{tmp_path}/runs/mlflow.db")
    assert parent.info.status == children["hpo/broken:Short-u15/seed0"].info.status == "FAILED"


def test_a_transfer_whose_source_failed_points_to_a_real_error(tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN_RANKERS)
    config = settings(
        datasets=[{"path": "hpo", "name": "twin"}, "hpo"],
        strategies=["carried", "ral"],
        variants={"carried": {"strategy": "ral", "agent": {"transfer_from": "hpo"}}},
        agent={"rankers": ["broken:Crashing"]},
        resources={"retries": 0},
    )
    last_line = Run(tmp_path, config).finish(status=1).log.splitlines()[-1]
    assert "planted" in Path(last_line.removeprefix("error: unfinished trials: 3; see ")).read_text()


def test_a_request_that_can_never_fit_is_an_error(tmp_path):
    run = Run(tmp_path, settings(classifier={"kind": "finetune"}, resources={"trainer_gpus": 64})).finish(
        status=1, seconds=90
    )
    assert re.match(r"error: resources: a trial needs .* 64.* GPU on one node", run.log.splitlines()[-1])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_keeps_its_rounds_and_leaves_nothing_behind(stop, tmp_path):
    (temporary := tmp_path / ("long" * 20)).mkdir()
    (home := tmp_path / "home").touch()  # nothing can be written in it, not even by root
    config = settings(strategies=["random"], update_sizes=[1], budget=550)
    run = Run(tmp_path, config, TMPDIR=str(temporary), HOME=str(home))
    run.wait_for_rounds(3)
    assert (
        "in use by another run"
        in Run(tmp_path, settings(strategies=["random"], budget=550)).finish(status=1).log
    )
    children = run.process.children(recursive=True)
    [raylet] = [" ".join(child.cmdline()) for child in children if child.name() == "raylet"]
    run.process.send_signal(stop)
    run.finish(status=130, seconds=90)
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert run.log.endswith("The same command resumes the run.\n") and "Traceback" not in run.log
    assert len((run.output / "curves.csv").read_text().splitlines()) == run.rounds_saved() + 1
    assert "SIGTERM" not in run.log and not Path(re.search(r"--temp_dir=(\S+)", raylet)[1]).exists()
