"""The process behind the page: it follows the record, refits, and prepares texts in between."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.learner import Learner
from ral_ray.campaign.page.desk import KEYED
from ral_ray.campaign.page.model_process import Likeliest
from ral_ray.campaign.review import doubts
from ral_ray.campaign.state import CampaignState
from ral_ray.campaign.status import note_progress, take_stock
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.errors import UserError
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE, WORKING_SET
from ral_ray.util.arrays import Floats, Rows
from ral_ray.util.process import silence_libraries

QUEUED, LISTED = 25, 50
# The model starts on few texts and moves to more as they are embedded. Each move costs a fit from scratch.
IN_PLAY = (*(SHARD_SIZE * 2**doublings for doublings in range(5)), WORKING_SET)
POINT_EVERY = 10  # labelled texts between two points of the learning curve
STOCK_SHARE = 0.2  # of its time, at most, that it spends on figures while answers keep coming
SECONDS_BETWEEN_COPIES, IDLE_SECONDS = 120, 0.2

Update = dict[str, Any]  # fields of `ModelView`


class Fitter:
    def __init__(self, folder: CampaignFolder) -> None:
        self._folder = folder
        self._state: CampaignState | None = None
        self._learner: Learner | None = None
        self._preparing: Iterator[int] = iter(())
        self._prepared_for: object = None
        self._prepared = self._to_prepare = self._in_play = 0
        self._stock_is_stale, self._next_stock, self._next_copy = True, 0.0, 0.0

    def step(self) -> Iterator[Update]:
        """One turn at each thing that is due. It yields nothing once it has caught up with the record."""
        with self._folder.reading() as record:
            revision, to_embed = record.revision(), (record.settings().classifier, record.text_count())
        if to_embed != self._prepared_for:
            whole = self._folder.state()
            self._preparing, self._prepared, self._to_prepare = whole.preparing(), 0, len(whole.numbers)
            self._prepared_for = to_embed
        if self._prepared < self._to_prepare:
            deadline = time.monotonic() + 1
            for self._prepared in self._preparing:  # noqa: B020
                if time.monotonic() > deadline:
                    break
            yield {"prepared": (self._prepared, self._to_prepare)}

        ready = [size for size in IN_PLAY if min(size, self._to_prepare) <= self._prepared]
        if not ready:
            return
        in_play = ready[-1]
        has_news = not self._state or (self._state.revision, self._in_play) != (revision, in_play)
        if has_news:
            self._state, self._in_play = self._folder.state(in_play, self._state), in_play
            yield self._refit(self._state)
        assert self._state
        if self._stock_is_stale and (not has_news or time.monotonic() > self._next_stock):
            started = time.monotonic()
            yield self._take_stock(self._state)
            self._next_stock = started + (time.monotonic() - started) / STOCK_SHARE

    def _refit(self, state: CampaignState) -> Update:
        self._stock_is_stale = True
        self._learner = learner = self._learner.follow(state) if self._learner else Learner(state)
        rows = learner.query(QUEUED)
        if not len(state.labelled):
            return {"queue": state.numbers[rows].tolist(), "doubts": [], "problem": None}
        model, keys = learner.model(), list(state.label_names)
        assert model.left_out is not None
        # A labelled text's own probabilities would tell a second person what the first one answered.
        chances = np.vstack([*([learner.probabilities(rows)] if len(rows) else []), model.left_out])
        return {
            "queue": state.numbers[rows].tolist(),
            "near": _likeliest(state, np.concatenate([rows, state.labelled]), chances, model),
            "most_used": [keys[column] for column in np.argsort(-state.labels.sum(0), kind="stable")[:KEYED]],
            "doubts": doubts(state, model, LISTED),
            "problem": None,
        }

    def _take_stock(self, state: CampaignState) -> Update:
        self._stock_is_stale = False
        if not ((learner := self._learner) and len(state.labelled)):
            return {"status": asdict(take_stock(state))}
        model, rows = learner.model(), np.delete(np.arange(len(state.numbers)), state.labelled)
        update: Update = {"status": asdict(take_stock(state, model))}
        if len(rows):
            chances, is_open = learner.probabilities(rows), ~np.isin(rows, state.closed)
            best = state.numbers[rows[is_open]][np.argsort(-chances[is_open], axis=0)[:LISTED]]
            update["by_label"] = dict(zip(state.label_names, best.T.tolist(), strict=True))
            update["far"] = _likeliest(state, rows, chances, model)
        with self._folder.writing() as record:
            last = max((point.labelled for point in record.progress()[-1:]), default=0)
            if self._in_play >= SAMPLE_SIZE and abs(len(state.labelled) - last) >= POINT_EVERY:
                note_progress(record, state, model)
        if time.monotonic() > self._next_copy:
            self._next_copy = time.monotonic() + SECONDS_BETWEEN_COPIES
            self._folder.copy_to_mlflow()
        return update


def _likeliest(state: CampaignState, rows: Rows, chances: Floats, model: TrainedModel) -> Likeliest:
    columns = np.argsort(-chances, axis=1)[:, :KEYED]
    given = np.take_along_axis(model.decide(chances), columns, axis=1)
    return Likeliest(list(state.label_names), state.numbers[rows], columns, given)


def main(folder: str, track: str = "") -> None:
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not get into the channel
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # the server comes first
    silence_libraries()

    def send(update: Update) -> None:
        pickle.dump(update, channel)
        channel.flush()

    fitter = Fitter(CampaignFolder(Path(folder), track=bool(track)))
    try:
        while True:
            if not [send(update) for update in fitter.step()]:  # type: ignore[func-returns-value]
                time.sleep(IDLE_SECONDS)
    except (UserError, OSError) as error:
        print(f"The model cannot be fitted: {error}", file=sys.stderr, flush=True)
        send({"problem": str(error)})
        os._exit(1)


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
