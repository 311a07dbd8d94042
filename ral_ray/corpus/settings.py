"""The config sections that say which data to read."""

from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ral_ray.section import Section


class DatasetConfig(Section):
    """One entry of `datasets`. A plain string stands for `{path: string}`."""

    path: str = Field(description="A built-in name, a file or a folder")
    name: str = Field("", description="Name in results; by default the folder's name or the file's stem")
    format: str | None = Field(None, description="A reader's name or `module:Class`; recognised if unset")

    @model_validator(mode="before")
    @classmethod
    def _name_after_path(cls, entry: Any) -> Any:
        entry = {"path": entry} if isinstance(entry, str) else entry
        if isinstance(entry, dict) and isinstance(entry.get("path"), str) and not entry.get("name"):
            entry = {**entry, "name": Path(entry["path"]).name}
        return entry


class DataConfig(Section):
    """What is kept of every dataset."""

    root: str = Field(".", description="Folder under which relative dataset paths are found")
    min_label_count: PositiveInt = Field(1, description="Drop labels seen fewer times over all splits")
    max_pool: PositiveInt | None = Field(None, description="Most training texts to choose from")
    max_validation: PositiveInt | None = Field(None, description="Most validation texts")
    max_test: PositiveInt | None = Field(None, description="Most test texts")
    seed: NonNegativeInt = Field(0, description="Seed of the splits, the caps and the pool's order")
