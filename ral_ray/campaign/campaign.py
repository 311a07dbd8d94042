"""Everything that can be done with a campaign."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from filelock import FileLock

from ral_ray.campaign import label_edits
from ral_ray.campaign.assignment import draw_audit, due, with_others
from ral_ray.campaign.batches import check_destination, write_answers, write_batch, write_review
from ral_ray.campaign.folder import CONFIG, RECORD, CampaignFolder, chosen
from ral_ray.campaign.intake import Intake, read_source, take_in
from ral_ray.campaign.label_studio import labelling_config
from ral_ray.campaign.labels import checked_labels, read_labels
from ral_ray.campaign.record import Record, transaction
from ral_ray.campaign.returned import read_returned
from ral_ray.campaign.review import Doubt, doubts, open_questions
from ral_ray.campaign.settings import MAX_BATCH, CampaignSettings
from ral_ray.campaign.submission import Receipt, submit
from ral_ray.campaign.verdicts import author_named, verdicts
from ral_ray.config.parsing import validate
from ral_ray.corpus.load import dataset_at
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.table import Table
from ral_ray.errors import UserError
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.util.files import LocalFiles, publish_files

if TYPE_CHECKING:
    from ral_ray.campaign.features import Reporter
    from ral_ray.campaign.state import CampaignState
    from ral_ray.campaign.status import Status
    from ral_ray.classifiers.trainer import TrainedModel

LabelSource = str | Path | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    number: int
    ids: list[str]
    texts: list[str]
    suggestions: list[list[str]]


class Campaign:
    """Holds nothing but the folder's path, so any number of these may work on one campaign."""

    def __init__(self, folder: str | Path, report: "Reporter | None" = None, track: bool = True) -> None:
        """`report` hears of progress in embedding texts. Without `track`, nothing goes to MLflow."""
        self.folder = Path(folder)
        self._files = CampaignFolder(self.folder, report, track)

    def init(self, data: str | Path, labels: LabelSource, **settings: Any) -> Intake:
        """Takes the keys of `CampaignSettings`, and those of a dataset for reading `data`."""
        own = {key: settings.pop(key) for key in CampaignSettings.model_fields if key in settings}
        given, dataset = validate(CampaignSettings, own), _source(data, settings)
        named = _labels(labels, dataset.encoding)
        self._refuse_a_second_start()
        source = read_source(dataset, named)
        classifier, notes = chosen(given.classifier, source.rows.texts)
        given = given.model_copy(update={"classifier": classifier})
        source.notes.extend(notes)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            self._refuse_a_second_start()
            # The record gets its name last, so a start that fails or is stopped can be made again.
            draft = self.folder / f"{RECORD}.draft"
            for leftover in self.folder.glob(f"{draft.name}*"):
                leftover.unlink()
            try:
                with transaction(draft, write=True, create=True) as record:
                    record.begin(given)
                    label_edits.add_labels(record, named)
                    intake = take_in(record, source)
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
        named = {} if labels is None else _labels(labels, dataset.encoding)
        with self._files.reading() as record:
            earlier = record.label_history
        source = None if data is None else read_source(dataset, earlier.labels | named, earlier.former)
        with self._files.writing() as record:
            if record.label_history.version != earlier.version:
                raise UserError("somebody changed the labels meanwhile; nothing was added, so try again")
            label_edits.add_labels(record, named)
            return take_in(record, source) if source else Intake(0, 0, list(record.labels()), [])

    def set(self, **changes: Any) -> CampaignSettings:
        """Changes settings, such as the encoder. Returns them all."""
        with self._files.reading() as record:
            settings = record.settings().changed(changes)
            sample = [text.text for text in record.texts(record.shuffled(SHARD_SIZE))]
        if "classifier" in changes:
            classifier, notes = chosen(settings.classifier, pa.array(sample))
            settings = settings.model_copy(update={"classifier": classifier})
            for note in notes:
                logging.getLogger("ral_ray").warning(note)
        with self._files.writing() as record:
            if settings.classifier == record.settings().classifier:
                record.change_settings(settings)
            else:  # one curve is one classifier's
                record.begin(settings)
        return settings

    def prepare(self) -> None:
        """Embeds now what later rounds would embed as they need it."""
        state = CampaignFolder(self.folder).state()  # with no report of its own, which would go by shard
        for done in state.preparing():
            self._files.report(done, len(state.numbers))

    def serve(self, port: int | None = None, new_token: bool = False) -> None:
        """Prints the address of the labelling page, and serves it until the process is stopped."""
        from ral_ray.campaign.page.server import serve

        serve(self._files, port, new_token)

    def next(self, out: str | Path, size: int = 25, author: str | None = None) -> Batch:
        """Chooses texts that nobody else has been given, and writes them to `out`."""
        _check_size(size)
        with self._files.turn():
            with self._files.reading() as record:
                check_destination(Path(out), record)
                name = "" if author is None else author_named(author, record)
                # Suggestions would sway answers that are to be compared with the model's or another person's.
                suggestions: dict[int, list[str]] = {text: [] for text in due(record, name)[:size]}
            picked = self._picked(size - len(suggestions)) if len(suggestions) < size else {}
            with self._files.writing() as record:
                # The page has gone on meanwhile.
                free = set(due(record, name)) | picked.keys() - record.answered() - with_others(record)
                suggestions = {text: keys for text, keys in (suggestions | picked).items() if text in free}
                if not suggestions:
                    raise UserError(_why_none_is_left(record))
                batch = self._write(record, Path(out), record.add_batch(suggestions, name), suggestions)
        self._files.copy_to_mlflow()
        return batch

    def resend(self, batch: int, out: str | Path) -> Batch:
        """Writes the unanswered texts of a batch again, in any format."""
        with self._files.turn(), self._files.reading() as record:
            check_destination(Path(out), record)
            return self._write(record, Path(out), batch, _waiting(record, batch))

    def release(self, batch: int) -> int:
        """Lets the unanswered texts of a batch be chosen again. Returns their number."""
        with self._files.writing() as record:
            count = len(_waiting(record, batch))
            record.release(batch)
        return count

    def submit(
        self,
        file: str | Path,
        again: bool = False,
        author: str | None = None,
        checked: bool = False,
        **settings: Any,
    ) -> Receipt:
        """Records all of a file's answers, or none.

        again     lets an old file undo corrections
        author    who answered; by default, whom the batch was for, or else the login name
        checked   every row, changed or not, was checked against all of today's labels
        """
        table = Table(Path(file), dataset_at(file, settings))
        with self._files.writing() as record:
            return submit(record, read_returned(table, record), str(file), again, author, checked)

    def answers(self, out: str | Path) -> int:
        """Writes all answers, in a file that can be corrected and submitted. Returns their number."""
        with self._files.reading() as record:
            check_destination(Path(out), record, label_studio=False)
            if not (found := verdicts(record.history())):
                raise UserError("there are no answers yet")
            write_answers(Path(out), record, found)
        return len(found)

    def review(self, out: str | Path, size: int = 25) -> list[Doubt]:
        """Writes disagreements, texts that may have a new label, and likely mistakes, to be decided on."""
        _check_size(size)
        with self._files.reading() as record:
            check_destination(Path(out), record, label_studio=False)
        state = self._files.state()
        found = open_questions(state.verdicts, state.audit)
        if len(found) < size and len(state.labelled):
            found += doubts(state, self._model(state), size)
        if not (found := found[:size]):
            raise UserError("there is nothing to review")
        with self._files.writing() as record:
            record.add_batch({doubt.text: [doubt.reason] for doubt in found}, is_review=True)
            write_review(Path(out), record, found)
        return found

    def audit(self, size: int) -> tuple[int, int]:
        """Grows the random sample that is never trained on. Returns how many texts it drew, and how many of
        those were answered already, and are now withdrawn from training."""
        with self._files.writing() as record:
            return draw_audit(record, size)

    def rename(self, label: str, name: str) -> None:
        with self._files.writing() as record:
            label_edits.rename(record, label, name)

    def merge(self, labels: Sequence[str], into: str) -> None:
        with self._files.writing() as record:
            label_edits.merge(record, labels, into)

    def remove(self, label: str) -> None:
        with self._files.writing() as record:
            label_edits.remove(record, label)

    def aim(self, label: str, precision: float | None = None, recall: float | None = None) -> None:
        """Sets a label's threshold for this precision or recall. With neither, for its best F1."""
        with self._files.writing() as record:
            label_edits.aim(record, label, precision, recall)

    def status(self) -> "Status":
        from ral_ray.campaign.status import can_estimate, take_stock

        state = self._files.state()
        status = take_stock(state, self._model(state) if can_estimate(state) else None)
        self._files.copy_to_mlflow()
        return status

    def predict(self, out: str | Path) -> int:
        """Writes every text, with its answer or else the model's labels. Returns their number."""
        from ral_ray.campaign.pool_file import check_pool_file, write_pool

        state = self._files.state()
        check_pool_file(Path(out), state.text_count)
        write_pool(Path(out), self._files, state, self._model(state))
        return state.text_count

    def export(self, model: str | Path, finetune: bool = False) -> str:
        """Trains on all answers, and writes the model to a folder. Returns what it holds of the texts."""
        from ral_ray.campaign.estimate import aimed
        from ral_ray.exported.destination import check_model_destination
        from ral_ray.exported.saving import save_model

        check_model_destination(Path(model))
        state = self._files.state()
        trained = self._model(state)
        if finetune:
            settings = state.settings.classifier.model_copy(update={"kind": "finetune", "recipe": "residual"})
            trained = aimed(state.trained(classifier=settings), state)
        description = save_model(Path(model), trained, state.label_names, len(state.labelled))
        self._files.copy_to_mlflow()
        return description.contents

    def _model(self, state: "CampaignState") -> "TrainedModel":
        from ral_ray.campaign.estimate import aimed

        if not len(state.labelled):
            raise UserError("no text has been labelled yet, so there is no model to export or predict with")
        return self._noted(state, aimed(state.trained(), state))

    def _noted(self, state: "CampaignState", model: "TrainedModel") -> "TrainedModel":
        from ral_ray.campaign.status import note_progress

        with self._files.writing() as record:
            note_progress(record, state, model)
        return model

    def _picked(self, count: int) -> dict[int, list[str]]:
        """The learner's choice, each text with its suggested labels."""
        from ral_ray.campaign.learner import Learner
        from ral_ray.classifiers.metrics import given_labels

        learner = Learner(state := self._files.state())
        rows = learner.query(count)
        if not len(state.labelled):
            return {text: [] for text in state.numbers[rows].tolist()}
        model = self._noted(state, learner.model())
        if not len(rows):
            return {}
        chances = learner.probabilities(rows)
        return {
            text: given_labels(list(state.label_names), row, model.decide(row))
            for text, row in zip(state.numbers[rows].tolist(), chances, strict=True)
        }

    def _write(self, record: Record, out: Path, number: int, suggestions: dict[int, list[str]]) -> Batch:
        texts = record.texts(suggestions)
        if out.suffix.lower() == ".json":
            for copy in publish_files(LocalFiles(self.folder), {CONFIG: labelling_config(record.labels())}):
                logging.getLogger("ral_ray").warning("Kept the earlier %s as %s.", CONFIG, self.folder / copy)
        write_batch(out, record, suggestions)
        return Batch(number, [t.id for t in texts], [t.text for t in texts], list(suggestions.values()))

    def _refuse_a_second_start(self) -> None:
        if (self.folder / RECORD).exists():
            raise UserError(f"{self.folder} is a campaign already; `ral-ray campaign add` adds to it")


def _source(data: str | Path, settings: dict[str, Any]) -> DatasetConfig:
    return dataset_at(data, {"blank_labels": "unlabelled"} | settings)


def _labels(labels: LabelSource, encoding: str) -> dict[str, str]:
    if isinstance(labels, str | Path):
        return read_labels(Path(labels), encoding)
    entries = labels.items() if isinstance(labels, Mapping) else ((key, "") for key in labels)
    return checked_labels(entries, Path("labels"))


def _check_size(size: int) -> None:
    if not 1 <= size <= MAX_BATCH:
        raise UserError(f"the size of a batch is between 1 and {MAX_BATCH}")


def _waiting(record: Record, batch: int) -> dict[int, list[str]]:
    if batch not in (out := record.batches_out()):
        raise UserError(
            f"batch {batch} is not waiting for answers; these are: {', '.join(map(str, out)) or 'none'}"
        )
    return out[batch]


def _why_none_is_left(record: Record) -> str:
    if waiting := ", ".join(map(str, record.batches_out())):
        return f"no text is left but those in batch {waiting}; `resend` or `release` them"
    if len(record.answered()) < record.text_count():
        return "the chosen texts are on people's screens; try again when they have answered"
    return "every text has been answered; export the model, or add texts"
