"""Compares a search over 30 settings on hpo with running the same settings to the end.

    python -m benchmarks.search [--ray] [KEY=VALUE ...]

Both sides use a filled feature cache and score no test texts. CPU time is this process's, so it means
something only without --ray.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from statistics import fmean

from rich.console import Console

from ral_ray.config.parsing import parse_overrides
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.experiment.config_file import checked_experiment, read_settings
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.sweep import Sweep
from ral_ray.experiment.tuning import candidate_trials, validation_area, without_test
from ral_ray.util.process import keep_ray_on_loopback, silence_libraries

CONFIG = {
    "datasets": ["hpo"],
    "strategies": ["ral-plus"],
    "data": {"min_label_count": 50},
    "search": {
        "space": {
            "classifier.kernel.ridge": {"low": 0.05, "high": 5, "log": True},
            "classifier.kernel.term_weight": {"low": 0.05, "high": 1},
            "classifier.kernel.rbf_sharpness": {"low": 0.5, "high": 8, "log": True},
        }
    },
}


@contextmanager
def measured(name, folder, trials):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    rounds = sum(len(record.rounds) for record in folder.records(trials()))
    print(f"{name}: {wall:.0f} s, {cpu:.0f} CPU s, {rounds} rounds", flush=True)


def main(arguments, scratch):
    silence_libraries()
    keep_ray_on_loopback()
    from ral_ray.orchestration.search import Search
    from ral_ray.orchestration.sweep import RaySweep

    kind = RaySweep if "--ray" in arguments else Sweep
    changes = parse_overrides([argument for argument in arguments if argument != "--ray"])
    experiment, console = checked_experiment(read_settings(CONFIG, changes)), Console(quiet=True)
    corpora = {each.name: without_test(load_corpus(each, experiment.data)) for each in experiment.datasets}

    def run(kind, trials, folder):
        kind(trials, corpora, experiment.resources, folder, console, lambda _: None).run()

    def area(trials, folder):
        return fmean(validation_area(record, record.labels_acquired) for record in folder.records(trials))

    summaries = {name: summarise(corpus) for name, corpus in corpora.items()}
    defaults = candidate_trials(experiment, {}, summaries, {})
    run(Sweep, defaults, folder := RunFolder(f"{scratch}/defaults"))
    print(f"defaults: area {area(defaults, folder):.4f}", flush=True)

    search = Search(experiment, corpora, RunFolder(scratch), console)

    def tried():
        return [trial for candidate in search.candidates for trial in candidate.trials]

    with measured("search", RunFolder(f"{scratch}/search"), tried):
        winner = search.winner(kind)
    with measured("in full", folder := RunFolder(f"{scratch}/full"), tried):
        run(kind, tried(), folder)
    areas = [area(candidate.trials, folder) for candidate in search.candidates]
    found = areas[[candidate.settings for candidate in search.candidates].index(winner)]
    print(
        f"areas of {len(areas)} settings: worst {min(areas):.4f}, best {max(areas):.4f}, winner {found:.4f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], scratch)
