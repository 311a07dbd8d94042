"""The Human Phenotype Ontology: a term's name and definition, labelled with its broad ancestors."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ral_ray.corpus.files import open_text
from ral_ray.corpus.reader import Reader, Record
from ral_ray.errors import UserError

PHENOTYPIC_ABNORMALITY = "HP:0000118"


class Term(NamedTuple):
    name: str
    definition: str
    parents: list[str]


class HpoReader(Reader):
    fields = "an ontology: text from a term's name and definition, labels from its ancestors"
    label_depth = 3

    def recognises(self) -> bool:
        return self.path.name.lower() == "hp.obo"

    def read(self, file: Path) -> Iterator[Record]:
        # A term can lie at several depths. Any path of the right length makes it a label.
        labels = {PHENOTYPIC_ABNORMALITY}
        for _ in range(self.label_depth):
            labels = {key for key, term in self._terms.items() if not labels.isdisjoint(term.parents)}

        @cache
        def labels_above(key: str) -> set[str]:
            parents = self._terms[key].parents if key in self._terms else []
            return labels.intersection(parents).union(*map(labels_above, parents))

        for key, term in self._terms.items():
            if term.definition and labels_above(key):
                yield Record(key, f"{term.name}\n{term.definition}", sorted(labels_above(key)))

    def label_names(self) -> dict[str, str]:
        return {key: term.name for key, term in self._terms.items()}

    @cached_property
    def _terms(self) -> dict[str, Term]:
        with open_text(self.first_file(), "utf-8") as text:
            stanzas = re.split(r"\n(?=\[\w+]\n)", "\n".join(filter(None, map(str.strip, text))))
        terms = {}
        for stanza in stanzas:
            heading = re.match(r"\[Term\]\nid: (\S+)\nname: (.+)", stanza)
            if heading and "\nis_obsolete: true" not in stanza:
                quoted = re.search(r'\ndef: "((?:[^"\\]+|\\.)*+)"', stanza)
                definition = re.sub(r"\\(.)", _unescape, quoted[1]) if quoted else ""
                terms[heading[1]] = Term(heading[2], definition, re.findall(r"\nis_a: (\S+)", stanza))
        if PHENOTYPIC_ABNORMALITY not in terms:
            raise UserError(f"{self.path}: found no term {PHENOTYPIC_ABNORMALITY}; is this the whole hp.obo?")
        return terms


class HpoSystemsReader(HpoReader):
    """The same ontology labelled by organ system: a second task that needs no download."""

    label_depth = 1


def _unescape(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]
