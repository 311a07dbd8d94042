"""docs/config.md lists every setting once, with its true default, and no other page lists any."""

import re
from collections import defaultdict
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ral_ray.campaign.settings import CampaignSettings
from ral_ray.config.parsing import parse_yaml
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.pretraining.config import SWEEP_KEYS, Pretraining
from ral_ray.rankers import RANKERS
from ral_ray.rankers.ensemble import ranker_class
from ral_ray.strategies import OWN_STRATEGIES
from ral_ray.strategies.registry import strategy_class

DOCS = Path(__file__).parents[2] / "docs"
OWN_KEYS = (
    "A dataset",
    "Pretraining",
    "Campaigns",
)  # the sections whose keys are not those of a sweep's config
REQUIRED = "no default"


def defaults_of(model, prefix=""):
    """Pairs of a dotted key and its default. A section that may be absent is a key, and has keys."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from defaults_of(type(field.default), f"{prefix}{name}.")
            continue
        default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        yield prefix + name, None if default == "" else to_jsonable_python(default)
        for section in get_args(field.annotation) if default is None and name != "final_classifier" else ():
            if isinstance(section, type) and issubclass(section, BaseModel):
                yield from defaults_of(section, f"{prefix}{name}.")


def sweep_defaults(listed):
    yield from defaults_of(Experiment)
    for name in OWN_STRATEGIES:
        yield from defaults_of(strategy_class(name).Settings, "agent.")
    for name in RANKERS:
        for key, default in defaults_of(ranker_class(name).Settings):
            own, shared = f"rankers.{name}.{key}", f"rankers.NAME.{key}"
            yield shared if shared in listed and own not in listed else own, default


def listed_in(part):
    """Each key's defaults: the values in backticks, of which there are several if strategies differ."""
    listed = {}
    for section in re.split(r"^## ", (DOCS / "config.md").read_text(), flags=re.MULTILINE):
        heading = section.partition("\n")[0]
        if (heading if heading in OWN_KEYS else "Sweeps") != part:
            continue
        for key, cell in re.findall(r"^\| `([^`]+)` \| ([^|]*) \|", section, re.MULTILINE):
            assert key not in listed, f"{key} is listed twice"
            values = [parse_yaml(value, key) for value in re.findall(r"`([^`]+)`", cell)]
            listed[key] = values + [None] * ("unset" in cell) or [REQUIRED]
    return listed


@pytest.mark.parametrize("part", ["Sweeps", *OWN_KEYS])
def test_names_and_defaults_are_those_of_the_config(part):
    listed, true = listed_in(part), defaultdict(list)
    pairs = {
        "Sweeps": sweep_defaults(listed),
        "A dataset": defaults_of(DatasetConfig),
        "Pretraining": (pair for pair in defaults_of(Pretraining) if pair[0].split(".")[0] not in SWEEP_KEYS),
        "Campaigns": (
            pair for pair in defaults_of(CampaignSettings) if not pair[0].startswith("classifier.")
        ),
    }
    for key, default in pairs[part]:
        true[key] += [] if default in true[key] else [default]
    assert sorted(true.keys() - listed.keys()) == [], "missing from docs/config.md"
    assert sorted(listed.keys() - true.keys()) == [], "in docs/config.md, but no setting"
    wrong = {
        key: values
        for key, values in true.items()
        if len(values) != len(listed[key]) or any(value not in listed[key] for value in values)
    }
    assert wrong == {}, "docs/config.md should give these defaults"


def test_no_other_page_has_a_table_of_settings():
    header = re.compile(r"^\| (Key|Setting)[^|]*\| Default \|", re.MULTILINE)
    assert [page.name for page in DOCS.glob("*.md") if header.search(page.read_text())] == ["config.md"]
