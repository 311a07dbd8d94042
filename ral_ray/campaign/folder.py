"""A campaign's folder: what lies where, whose turn it is, and where its encoder has got to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from filelock import FileLock

from ral_ray.campaign.record import Record, transaction
from ral_ray.config.classifier import AUTO, ClassifierConfig, EncoderConfig
from ral_ray.errors import UserError
from ral_ray.features.revision import is_folder, pinned

if TYPE_CHECKING:
    from ral_ray.campaign.features import Reporter
    from ral_ray.campaign.state import CampaignState

RECORD, FEATURES, CONFIG = "campaign.db", "features", "label-studio.xml"


class CampaignFolder:
    def __init__(self, path: Path, report: "Reporter | None" = None, track: bool = True) -> None:
        self.path, self.report, self.track = path, report or (lambda done, total: None), track

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Waits for the other commands that choose texts. The page does not wait for a turn."""
        self._check()
        with FileLock(self.path / ".lock"):
            yield

    def reading(self) -> AbstractContextManager[Record]:
        self._check()
        return transaction(self.path / RECORD)

    def writing(self) -> AbstractContextManager[Record]:
        self._check()
        return transaction(self.path / RECORD, write=True)

    def state(self, in_play: int | None = None, previous: "CampaignState | None" = None) -> "CampaignState":
        from ral_ray.campaign.state import CampaignState

        with self.reading() as record:
            stored = record.settings().classifier
        if (found := _each_encoder(stored, partial(_located, campaign=self.path))) != stored:
            with self.writing() as record:
                if (settings := record.settings()).classifier == stored:
                    record.change_settings(settings.model_copy(update={"classifier": found}))
        with self.reading() as record:
            return CampaignState(record, self.path / FEATURES, self.report, in_play, previous)

    def copy_to_mlflow(self) -> None:
        if not self.track:
            return
        from ral_ray.tracking.mirror import copy_progress

        with self.turn():
            with self.reading() as record:
                campaign_id, settings, progress = record.campaign_id(), record.settings(), record.progress()
            if progress:
                copy_progress(campaign_id, self.path, settings, progress)

    def _check(self) -> None:
        if not (self.path / RECORD).is_file():
            raise UserError(f"{self.path} is no campaign; start one with `ral-ray campaign init`")


def chosen(given: ClassifierConfig, texts: pa.Array) -> tuple[ClassifierConfig, list[str]]:
    """Settled for these texts, checked and pinned. Also returns what the user should know of the choice."""
    from ral_ray.classifiers.choices import choose, describe
    from ral_ray.corpus.language import language_of
    from ral_ray.features.encoders import check_encoder

    language = language_of(texts) if given.model == AUTO else "en"
    settings = pinned(_each_encoder(choose(given, language, single_label=False), _absolute))
    settings = settings.model_copy(update={"single_label": given.single_label})  # if unset, the answers tell
    check_encoder(settings)
    return settings, describe(given, settings, language, texts)


def _each_encoder(settings: ClassifierConfig, change: Callable[[Any], Any]) -> ClassifierConfig:
    own = change(settings.model_copy(update={"more_models": []}))
    return own.model_copy(update={"more_models": list(map(change, settings.more_models))})


def _absolute(encoder: EncoderConfig) -> EncoderConfig:
    """Later commands may be run from another folder."""
    path = Path(encoder.model)
    return encoder.model_copy(update={"model": str(path.resolve())}) if path.is_dir() else encoder


def _located(encoder: EncoderConfig, campaign: Path) -> EncoderConfig:
    """Pinned, and where it is now: a model folder may have moved together with the campaign."""
    if not (path := Path(encoder.model)).is_absolute():
        return pinned(encoder)
    tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
    nearby = [folder / tail for folder in (campaign.resolve(), *campaign.resolve().parents) for tail in tails]
    present = [place for place in (path, *nearby) if is_folder(str(place))]
    for place in present:
        with suppress(UserError):  # it has other files than those that were pinned
            found = pinned(encoder.model_copy(update={"model": str(place)}))
            if place != path:
                logging.getLogger("ral_ray").warning("Found the campaign's encoder at %s.", place)
            return found
    problem = f"the files of the campaign's encoder in {present[0]} have changed" if present else ""
    raise UserError(
        f"{problem or f'the encoder is no longer in {path}'}; put it back, or choose one with "
        f"`ral-ray campaign set {campaign} classifier.model=FOLDER`"
    )
