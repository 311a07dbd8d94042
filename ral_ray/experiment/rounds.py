"""What is stored of a trial, round by round."""

from pydantic import BaseModel, ConfigDict

from ral_ray.experiment.trials import Trial
from ral_ray.experiment.usage import Attempt
from ral_ray.rankers.ensemble import RankerTime

FORMAT = 2  # of a run's folder and everything in it
KEEPS_NAN = ConfigDict(ser_json_inf_nan="constants")  # as null, it could not be read back


class Round(BaseModel):
    model_config = KEEPS_NAN

    episode: int
    round: int
    finished_at: float  # seconds since the epoch
    ids: list[str]  # of the texts added
    new: list[bool]  # for each, whether no earlier episode had it labelled
    labels: int
    seen: int | None
    classes_covered: int
    macro_f1: float
    micro_f1: float
    accuracy: float | None = None  # with one label a text
    validation_macro_f1: float
    validation_loss: float
    threshold: float
    optimiser_steps: int
    select_seconds: float
    train_seconds: float
    evaluate_seconds: float
    checkpoint_seconds: float = 0  # that the trial waited for the round before to be saved
    rankers: dict[str, RankerTime]
    agent: dict[str, float]
    device: str = ""  # on which the classifier ran
    node: str = ""  # address of the machine that ran it


class TrialRecord(BaseModel):
    model_config = KEEPS_NAN

    format: int = FORMAT
    trial: Trial
    rounds: list[Round] = []
    attempts: list[Attempt] = []
    finished: bool = False

    @property
    def labels_acquired(self) -> int:
        return sum(len(played.ids) for played in self.rounds)
