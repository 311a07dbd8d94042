"""The Yelp Open Dataset: each review is labelled with the categories of its business."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import companion
from ral_ray.corpus.reader import Reader, Record, leaves
from ral_ray.corpus.settings import split_suffix
from ral_ray.corpus.tables.cells import LabelLists, as_text
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.errors import UserError

REVIEWS = ("review", "reviews")
BUSINESSES = ("business", "businesses")
CATEGORIES = LabelLists(",")


class YelpReader(Reader):
    fields = "Yelp: id from 'review_id', text from 'text', labels from the business's 'categories'"

    def recognises(self) -> bool:
        reviews = self._reviews()
        if reviews is None or split_suffix(reviews)[1] not in (".json", ".jsonl"):
            return False
        table = Table(reviews, self.dataset)
        return len(table.find(["review_id", "business_id", "text"])) == 3 and not table.find(["labels"])

    def files(self) -> dict[SplitName, list[Path]]:
        reviews = self._reviews()
        if reviews is None:
            raise UserError(f"{self.path}: found no yelp_academic_dataset_review.json in this folder")
        return {"pool": [reviews]}

    def read(self, file: Path) -> Iterator[Record]:
        table = Table(file, self.dataset)
        key, business, text = map(table.require, ("review_id", "business_id", "text"))
        categories = self._categories_by_business()
        is_joined = False
        for review_id, review, owner in table.map(
            lambda row: [as_text(row.get(c)) for c in (key, text, business)]
        ):
            is_joined |= owner in categories
            yield Record(review_id, review, categories.get(owner))
        if categories and not is_joined:
            self.problems.append(
                f"No `business_id` of {file.name} is in the file of businesses; are they of one release?"
            )

    def _reviews(self) -> Path | None:
        return companion(self.path, *REVIEWS) if self.path.is_dir() else self.path

    def _categories_by_business(self) -> dict[str, list[str] | None]:
        file = companion(self.path, *BUSINESSES)
        if file is None:
            self.problems.append("The labels are in yelp_academic_dataset_business.json, which is missing.")
            return {}
        table = Table(file, self.dataset)
        key, categories = map(table.require, ("business_id", "categories"))
        parents = self._parents()

        def is_above(category: str, other: str) -> bool:
            ancestors, level = set[str](), {other}
            while level := {parent for child in level for parent in parents.get(child, ())} - ancestors:
                ancestors |= level
            return category in ancestors

        def entry(row: Row) -> tuple[str, list[str] | None]:
            labels = CATEGORIES.parse(row.get(categories))
            return as_text(row.get(key)), labels and leaves(labels, is_above)

        return dict(table.map(entry))

    def _parents(self) -> dict[str, set[str]]:
        """By title. Yelp publishes its category tree apart from the dataset."""
        file = companion(self.path, "categories")
        if file is None:
            self.problems.append(
                "Kept parent categories, because Yelp's categories.json is not in the folder."
            )
            return {}
        table = Table(file, self.dataset)
        alias, title, above = map(table.require, ("alias", "title", "parents"))
        rows = list(
            table.map(lambda row: [CATEGORIES.parse(row.get(key)) or [] for key in (alias, title, above)])
        )
        # A title with a comma reaches the dataset as two categories.
        titles_of = {key: titles for aliases, titles, _ in rows for key in aliases}
        parents: dict[str, set[str]] = defaultdict(set)
        for _, titles, parent_aliases in rows:
            for child in titles:
                parents[child] |= {name for key in parent_aliases for name in titles_of.get(key, ())} - {
                    child
                }
        return parents
