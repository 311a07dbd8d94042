"""The New York Times Annotated Corpus: an NITF file per article."""

from functools import cached_property
from xml.etree.ElementTree import Element

from ral_ray.corpus.hierarchy import leaves
from ral_ray.corpus.reader import Record
from ral_ray.corpus.tables.cells import as_label
from ral_ray.corpus.xml_reader import XmlReader, text_of

SAMPLE_FILES = 100
# The website's descriptors share their type with those of the Times's index, but are a second vocabulary.
ONLINE_DESCRIPTOR = ("online_producer", "descriptor")


class NytReader(XmlReader):
    fields = "NITF: id from doc-id, text from headline and full text, labels from the classifiers"
    root_tag = "nitf"
    obeys_columns = True

    def record(self, document: Element) -> Record:
        identifier = document.find(".//doc-id")
        key = "" if identifier is None else identifier.get("id-string", "").strip()
        headline = document.findall("body/body.head/hedline/hl1")
        text = text_of([*headline, *document.findall(".//block[@class='full_text']/*")])
        labels = leaves(_classifiers(document, self._label_type), _is_above)
        return Record(key, text, labels or None)

    @cached_property
    def _label_type(self) -> str:
        """One type for the whole corpus, since the two vocabularies overlap in meaning."""
        sample = map(self.document, self.files()["pool"][:SAMPLE_FILES])
        has_descriptors = any(_classifiers(document, "descriptor") for document in sample)
        return self.dataset.columns.label_column("descriptor" if has_descriptors else "taxonomic_classifier")


def _classifiers(document: Element, kind: str) -> list[str]:
    found = document.iterfind(".//identified-content/classifier")
    return [
        label
        for element in found
        if element.get("type") == kind
        and (element.get("class"), kind) != ONLINE_DESCRIPTOR
        and (label := as_label(element.text))
    ]


def _is_above(path: str, other: str) -> bool:
    return other.startswith(f"{path}/")
