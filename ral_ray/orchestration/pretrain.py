"""A pretraining from start to end: read the data, have workers run the agent's tasks, and save the policy."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from rich.console import Console

from ral_ray.config.section import flatten
from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.config_file import check_files
from ral_ray.experiment.lock import exclusive
from ral_ray.experiment.origin import choices_of, origin_of
from ral_ray.experiment.pretraining.agent import Agent, Plan
from ral_ray.experiment.pretraining.config import SWEEP_KEYS, Pretraining
from ral_ray.experiment.pretraining.tasks import LEAST_TEXTS, Worker
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.store import Store
from ral_ray.experiment.trials import Trial, plan_trials
from ral_ray.experiment.tuning import checksum, without_test
from ral_ray.features.encoders import check_encoder
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.strategies.ral_plus.policy import FILE, SHIPPED, Policy
from ral_ray.strategies.ral_plus.strategy import RalPlus
from ral_ray.tracking.mirror import ROOT, Mirror, Series, unavailable
from ral_ray.util.process import keep_ray_on_loopback, limit_threads, sigterm_as_ctrl_c, silence_libraries


@sigterm_as_ctrl_c()
def pretrain(config: Pretraining, console: Console, local: bool = False) -> Policy:
    """Resumes what the output holds. `local` runs it in this process, with the same result."""
    silence_libraries()
    if not local and cluster_plan().on_loopback:
        keep_ray_on_loopback()
    check_files(sweep := config.sweep(), plan_trials(sweep))
    corpora = _training_texts(sweep)
    plan, trials = _plan(config, sweep, corpora)
    with exclusive(store := Store(config.output)):
        progress = _Progress(plan, store, console)
        try:
            if Agent(plan).next_task():
                (_run_here if local else _run_on_ray)(plan, trials, corpora, progress.show)
        except BaseException as error:
            progress.show("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        about = {"corpora": ", ".join(corpora), "version": version("ral-ray"), "seed": config.seed}
        policy = Policy.model_validate({"weights": Agent(plan).weights(), "about": about})
        store.write(FILE, policy.content())
        progress.show("FINISHED")
    console.print(f"Use it with agent.policy={store.address}/{FILE}")
    return policy


def _training_texts(sweep: Experiment) -> dict[str, Corpus]:
    corpora = {dataset.name: without_test(load_corpus(dataset, sweep.data)) for dataset in sweep.datasets}
    for name, corpus in corpora.items():
        if len(pool := corpus.splits["pool"]) < LEAST_TEXTS or not pool.labels.nnz:
            raise UserError(
                f"{name}: pretraining needs at least {LEAST_TEXTS} training texts with their labels; "
                "check data.min_label_count, or see `ral-ray inspect`"
            )
    return corpora


def _plan(config: Pretraining, sweep: Experiment, corpora: dict[str, Corpus]) -> tuple[Plan, list[Trial]]:
    trials, basis = [], config.model_dump(mode="json", exclude=SWEEP_KEYS)
    basis["datasets"] = list(corpora)
    for trial in plan_trials(sweep):
        summary = summarise(corpora[trial.corpus])
        trial = trial.model_copy(update={"chosen": choices_of(trial.method, summary)})
        trials.append(trial := trial.model_copy(update={"origin": origin_of(trial.pinned_method, {})}))
        check_encoder(trial.pinned_method.classifier)
        basis |= (
            trial.method.in_effect() | trial.origin | {f"the data of {trial.corpus}": summary.fingerprint}
        )
    settings, learned = RalPlus.Settings.model_validate(trials[0].method.agent.model_dump()), {}
    if file := settings.policy or (settings.learn and SHIPPED):
        learned = Policy.read(Path(file).read_bytes(), str(file)).weights
    start = settings.weights_with(learned)
    basis |= flatten(start, "start.")
    return Plan(config, list(corpora), start, basis), trials


def _run_here(plan: Plan, trials: list[Trial], corpora: dict[str, Corpus], show: Callable[[], None]) -> None:
    limit_threads(plan.config.resources.cpus or 1)  # as on Ray, since the number changes the rounding
    datasets = {name: Dataset.of(corpus) for name, corpus in corpora.items()}
    worker = Worker(plan.config, Agent(plan), datasets, trials)
    while worker.step():
        show()


def _run_on_ray(
    plan: Plan, trials: list[Trial], corpora: dict[str, Corpus], show: Callable[..., None]
) -> None:
    from ral_ray.orchestration.pretrain_workers import run_workers  # Ray reads its switches on import

    run_workers(plan, trials, corpora, show)


class _Progress:
    """Follows the agent's saved experience, in the terminal and in MLflow."""

    def __init__(self, plan: Plan, store: Store, console: Console) -> None:
        self._plan, self._address, self._console = plan, store.address, console
        self._shown, self._warned = len(Agent(plan).curve()), False

    def show(self, status: str = "RUNNING") -> None:
        curve = Agent(self._plan).curve()
        if len(curve) == self._shown and status == "RUNNING":
            return
        for generation, scores, _ in curve[self._shown :]:
            self._console.print(
                f"Generation {generation + 1} of {self._plan.config.generations}: "
                f"macro-F1 {scores['area']:.3f} on new tasks, {scores['gain']:+.4f} against the start"
            )
        self._shown, name = len(curve), PurePosixPath(self._address).name
        try:
            mirror = Mirror("pretraining", checksum(self._plan.basis), self._address, name, timeout_seconds=5)
            mirror.update(ROOT, Series(name, status, self._plan.basis, [[point] for point in curve]))
        except Exception as error:  # no failure of MLflow, its database or its server may end a pretraining
            if not self._warned:
                self._console.print(unavailable(error))
            self._warned = True
