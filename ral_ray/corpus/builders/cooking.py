"""Question titles and tags from Cooking Stack Exchange, as fastText's tutorial packs them."""

from pathlib import Path

from ral_ray.corpus.builders.steps import Built, random_splits, required
from ral_ray.corpus.files import open_text
from ral_ray.corpus.readers.fasttext import FastTextReader
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError


def build(source: Path) -> Built:
    text_file, id_file = required(source, "cooking.stackexchange.txt", "cooking.stackexchange.id")
    questions = list(FastTextReader(text_file, DatasetConfig(path=str(text_file))).read(text_file))
    if not all(question.labels for question in questions):
        raise UserError(f"{text_file}: expected `__label__tag` words and a title on every line")
    with open_text(id_file, "utf-8") as text:
        ids = text.read().split()
    if len(ids) != len(questions):
        raise UserError(f"{id_file}: {counted(len(ids), 'id')} for {counted(len(questions), 'question')}")
    records = [question._replace(id=key) for key, question in zip(ids, questions, strict=True)]
    names = {tag: tag.replace("-", " ") for record in records for tag in record.labels or ()}
    return Built(random_splits(records), names)
