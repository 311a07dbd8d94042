"""A campaign's folder, and everything that can be done with it."""

import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from ral_ray.campaign.batches import check_destination, write_batch
from ral_ray.campaign.intake import Intake, take_in
from ral_ray.campaign.label_studio import labelling_config
from ral_ray.campaign.labels import checked_labels, read_labels
from ral_ray.campaign.record import Record, transaction
from ral_ray.campaign.returned import read_returned
from ral_ray.campaign.settings import MAX_BATCH, CampaignSettings
from ral_ray.campaign.submission import Receipt, submit
from ral_ray.config.parsing import validate
from ral_ray.corpus.load import dataset_at
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.table import Table
from ral_ray.errors import UserError
from ral_ray.util.files import LocalFiles, publish_files

if TYPE_CHECKING:
    from ral_ray.campaign.features import Reporter
    from ral_ray.campaign.state import CampaignState
    from ral_ray.campaign.status import Status

RECORD, AGENT, FEATURES, CONFIG = "campaign.db", "agent.safetensors", "features", "label-studio.xml"

LabelSource = str | Path | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    number: int
    ids: list[str]
    texts: list[str]
    suggestions: list[list[str]]


class Campaign:
    """Holds nothing but the folder's path, so any number of these may work on one campaign, in turn."""

    def __init__(self, folder: str | Path, report: "Reporter | None" = None, track: bool = True) -> None:
        """`report` hears of progress in embedding texts. Without `track`, nothing goes to MLflow."""
        self.folder = Path(folder)
        self._report, self._track = report or (lambda done, total: None), track

    def init(self, data: str | Path, labels: LabelSource, **settings: Any) -> Intake:
        """Takes the keys of `CampaignSettings`, and those of a dataset for reading `data`."""
        from ral_ray.features.revision import revision

        own = {key: settings.pop(key) for key in CampaignSettings.model_fields if key in settings}
        chosen, dataset = validate(CampaignSettings, own).with_absolute_model(), _source(data, settings)
        named = _labels(labels, dataset.encoding)
        revision(chosen.classifier.source)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if (self.folder / RECORD).exists():
                raise UserError(f"{self.folder} is a campaign already; `ral-ray campaign add` adds to it")
            # The record gets its name last, so a start that fails or is stopped can be made again.
            draft = self.folder / f"{RECORD}.draft"
            for leftover in self.folder.glob(f"{draft.name}*"):
                leftover.unlink()
            try:
                with transaction(draft, create=True) as record:
                    record.begin(uuid.uuid4().hex, chosen)
                    record.add_labels(named)
                    intake = take_in(record, dataset)
                    self._state(record)
                draft.rename(self.folder / RECORD)
            finally:
                draft.unlink(missing_ok=True)
        return intake

    def add(
        self, data: str | Path | None = None, labels: LabelSource | None = None, **settings: Any
    ) -> Intake:
        """More texts, more labels, or both. A label that is there already gets the new description."""
        if data is None and labels is None:
            raise UserError("there is nothing to add; give texts, labels or both")
        dataset = _source(data or "labels", settings)
        with self._turn(), self._record() as record:
            if labels is not None:
                earlier = record.labels()
                merged = checked_labels(
                    [*earlier.items(), *_labels(labels, dataset.encoding).items()], self.folder
                )
                record.add_labels({key: text for key, text in merged.items() if earlier.get(key) != text})
            intake = Intake(0, 0, list(record.labels()), []) if data is None else take_in(record, dataset)
            self._state(record)
        return intake

    def next(self, out: str | Path, size: int = 25) -> Batch:
        """Chooses texts that nobody else has been given, and writes them to `out`."""
        if not 1 <= size <= MAX_BATCH:
            raise UserError(f"the size of a batch is between 1 and {MAX_BATCH}")
        with self._turn(), self._record() as record:
            check_destination(Path(out), record)
            state = self._state(record)
            if len(state.closed) == len(state.numbers):
                waiting = ", ".join(map(str, record.batches_out()))
                raise UserError(
                    f"no text is left but those in batch {waiting}; `resend` or `release` them"
                    if waiting
                    else "every text has been answered; export the model, or add texts"
                )
            from ral_ray.campaign.learner import Learner
            from ral_ray.campaign.status import note_progress

            learner = Learner(state, self.folder / AGENT)
            suggestions = learner.ask(size)
            if len(state.labelled):
                note_progress(record, state, learner.model())
            learner.save()
            batch = self._write(record, Path(out), record.add_batch(suggestions), suggestions)
        self._copy_to_mlflow()
        return batch

    def resend(self, batch: int, out: str | Path) -> Batch:
        """Writes the unanswered texts of a batch again, in any format."""
        with self._turn(), self._record() as record:
            check_destination(Path(out), record)
            return self._write(record, Path(out), batch, _waiting(record, batch))

    def release(self, batch: int) -> int:
        """Lets the unanswered texts of a batch be chosen again. Returns their number."""
        with self._turn(), self._record() as record:
            count = len(_waiting(record, batch))
            record.release(batch)
        return count

    def submit(self, file: str | Path, again: bool = False, **settings: Any) -> Receipt:
        """Records all of a file's answers, or none. Only with `again` can an old file undo corrections."""
        table = Table(Path(file), dataset_at(file, settings))
        with self._turn(), self._record() as record:
            return submit(record, read_returned(table, record), str(file), again)

    def answers(self, out: str | Path) -> int:
        """Writes all answers, in a file that can be corrected and submitted. Returns their number."""
        if Path(out).suffix.lower() == ".json":
            raise UserError(f"{out}: answers are written as .csv, .xlsx or .jsonl")
        with self._turn(), self._record() as record:
            check_destination(Path(out), record)
            if not (answered := record.answers()):
                raise UserError("there are no answers yet")
            write_batch(Path(out), record, {text: [] for text in answered})
        return len(answered)

    def status(self) -> "Status":
        from ral_ray.campaign.status import take_stock

        with self._turn(), self._record() as record:
            status = take_stock(record, self._state(record))
        self._copy_to_mlflow()
        return status

    def export(self, model: str | Path) -> None:
        """Trains on all answers so far, and writes the model to a folder."""
        from ral_ray.campaign.status import note_progress
        from ral_ray.exported.destination import check_model_destination
        from ral_ray.exported.saving import save_model

        check_model_destination(Path(model))
        with self._turn(), self._record() as record:
            state = self._state(record)
            if not len(state.labelled):
                raise UserError("no text has been labelled yet, so there is no model to export")
            trainer = state.trained()
            note_progress(record, state, trainer)
        save_model(Path(model), trainer, state.label_names, len(state.labelled))
        self._copy_to_mlflow()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Waits for other commands on this campaign, so that two batches never share a text."""
        if not (self.folder / RECORD).is_file():
            raise UserError(f"{self.folder} is no campaign; start one with `ral-ray campaign init`")
        with FileLock(self.folder / ".lock"):
            yield

    def _record(self) -> AbstractContextManager[Record]:
        return transaction(self.folder / RECORD)

    def _state(self, record: Record) -> "CampaignState":
        from ral_ray.campaign.state import CampaignState

        state = CampaignState(record, self.folder / FEATURES, self._report)
        state.prepare()
        return state

    def _write(self, record: Record, out: Path, number: int, suggestions: dict[int, list[str]]) -> Batch:
        texts = record.texts(suggestions)
        if out.suffix.lower() == ".json":
            for copy in publish_files(LocalFiles(self.folder), {CONFIG: labelling_config(record.labels())}):
                logging.getLogger("ral_ray").warning("Kept the earlier %s as %s.", CONFIG, self.folder / copy)
        write_batch(out, record, suggestions)
        return Batch(number, [t.id for t in texts], [t.text for t in texts], list(suggestions.values()))

    def _copy_to_mlflow(self) -> None:
        if not self._track:
            return
        from ral_ray.tracking.mirror import copy_progress

        with self._turn():
            with self._record() as record:
                campaign_id, settings, progress = record.campaign_id(), record.settings(), record.progress()
            if progress:
                copy_progress(campaign_id, self.folder, settings, progress)


def _source(data: str | Path, settings: dict[str, Any]) -> DatasetConfig:
    return dataset_at(data, {"blank_labels": "unlabelled"} | settings)


def _labels(labels: LabelSource, encoding: str) -> dict[str, str]:
    if isinstance(labels, str | Path):
        return read_labels(Path(labels), encoding)
    entries = labels.items() if isinstance(labels, Mapping) else ((key, "") for key in labels)
    return checked_labels(entries, Path("labels"))


def _waiting(record: Record, batch: int) -> dict[int, list[str]]:
    if batch not in (out := record.batches_out()):
        raise UserError(
            f"batch {batch} is not waiting for answers; these are: {', '.join(map(str, out)) or 'none'}"
        )
    return out[batch]
