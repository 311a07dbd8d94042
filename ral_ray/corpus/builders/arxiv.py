"""A sample of Geiger's ArXiV Archive, which has an xz-compressed table for each category."""

import lzma
import random
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ral_ray.corpus.builders.steps import SEED, Built, collapsed, random_splits
from ral_ray.corpus.files import reading
from ral_ray.corpus.reader import Record
from ral_ray.corpus.tables.cells import joined
from ral_ray.errors import UserError

COLUMNS = ["arxiv_id", "created", "title", "abstract", "categories"]
YEARS = ("2010", "2019")
SAMPLE_SIZE = 50_000
# arXiv lists a paper under both names, so they would be two labels that always agree.
ALIASES = {
    "math.IT": "cs.IT",
    "math.MP": "math-ph",
    "stat.TH": "math.ST",
    "cs.NA": "math.NA",
    "cs.SY": "eess.SY",
    "q-fin.EC": "econ.GN",
}
# A notice says so at once or in set words. Other abstracts use the word for water, drugs and the like.
WITHDRAWAL = re.compile(r"\n.{0,200}\bwithdrawn\b|\bhas been withdrawn\b", re.IGNORECASE)
FIRST_MONTH_OF_FIVE_DIGITS = 1501


def build(source: Path) -> Built:
    files = sorted(source.glob("*.tsv.xz"))
    if not files:
        raise UserError(f"{source}: no .tsv.xz file is here; give the archive's per_category folder")
    # A paper is in the file of each of its categories.
    papers = {paper.id: paper for file in files for paper in _papers(file)}
    sample = random.Random(SEED).sample(sorted(papers), min(SAMPLE_SIZE, len(papers)))
    return Built(random_splits(papers[key] for key in sample if not WITHDRAWAL.search(papers[key].text)), {})


def _papers(file: Path) -> Iterator[Record]:
    with reading(file, lzma.LZMAError, ValueError):
        table = pd.read_csv(file, sep="\t", usecols=COLUMNS, dtype=str, na_filter=False)
        for key, created, title, abstract, categories in table[COLUMNS].itertuples(index=False):
            if YEARS[0] <= created[:4] <= YEARS[1]:
                labels = [ALIASES.get(name, name) for name in categories.replace(",", " ").split()]
                yield Record(_restored(key), joined(map(collapsed, (title, abstract))), labels)


def _restored(key: str) -> str:
    """The archive stored ids as floats, which lose zeros at both ends and gain rounding errors."""
    if "/" in key:  # the form before April 2007
        return key
    number = float(key)
    return f"{number:010.5f}" if number >= FIRST_MONTH_OF_FIVE_DIGITS else f"{number:09.4f}"
