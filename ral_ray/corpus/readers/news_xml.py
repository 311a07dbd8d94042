"""News archives that keep each story in an XML file of its own."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.files import reading
from ral_ray.corpus.reader import Reader, Record, leaves
from ral_ray.corpus.tables.cells import as_label, joined
from ral_ray.errors import UserError

SAMPLE_FILES = 100
# The website's descriptors share their type with those of the Times's index, but are a second vocabulary.
ONLINE_DESCRIPTOR = ("online_producer", "descriptor")
LAST_TRAINING_ID = 26150  # the chronological split of Lewis et al. (2004)


class XmlReader(Reader):
    root_tag: str

    @abstractmethod
    def record(self, document: Element) -> Record: ...

    def recognises(self) -> bool:
        first = next(self._xml_files(), None)
        if first is None:
            return False
        with reading(first):
            return f"<{self.root_tag}".encode() in first.read_bytes()

    def files(self) -> dict[SplitName, list[Path]]:
        if files := sorted(self._xml_files()):
            return {"pool": files}
        raise UserError(f"{self.path}: found no .xml file; unpack the archives first")

    def read(self, file: Path) -> Iterator[Record]:
        yield self.record(self.document(file))

    def document(self, file: Path) -> Element:
        with reading(file, ParseError, LookupError, ValueError):
            root = parse(file).getroot()
        if root.tag != self.root_tag:
            raise UserError(f"{file}: expected <{self.root_tag}> but found <{root.tag}>")
        return root

    def _xml_files(self) -> Iterator[Path]:
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        return (file for file in files if file.suffix.lower() == ".xml" and not file.name.startswith("."))


def text_of(elements: Iterable[Element]) -> str:
    return joined("".join(element.itertext()) for element in elements)


class NytReader(XmlReader):
    """The New York Times Annotated Corpus: an NITF file per article."""

    fields = "NITF: id from doc-id, text from headline and full text, labels from the classifiers"
    root_tag = "nitf"
    obeys_columns = True

    def record(self, document: Element) -> Record:
        identifier = document.find(".//doc-id")
        key = "" if identifier is None else identifier.get("id-string", "").strip()
        headline = document.findall("body/body.head/hedline/hl1")
        text = text_of([*headline, *document.findall(".//block[@class='full_text']/*")])
        labels = leaves(_classifiers(document, self._label_type), _is_path_above)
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


def _is_path_above(path: str, other: str) -> bool:
    return other.startswith(f"{path}/")


class Rcv1Reader(XmlReader):
    """Reuters Corpus Volume 1: a NewsML file per story, labelled with topic codes."""

    fields = "RCV1: id from itemid, text from headline and paragraphs, labels from the topic codes"
    root_tag = "newsitem"

    def record(self, document: Element) -> Record:
        key = document.get("itemid", "").strip()
        text = text_of([*document.findall("headline"), *document.findall("text/p")])
        codes = document.findall("metadata/codes[@class='bip:topics:1.0']/code[@code]")
        topics = leaves((code.attrib["code"].strip() for code in codes), _is_topic_above)
        is_test = key.isdecimal() and int(key) > LAST_TRAINING_ID
        # Every story should have a topic, so one without is a gap in the labelling.
        return Record(key, text, topics or None, "test" if is_test else "pool")


def _is_topic_above(topic: str, other: str) -> bool:
    """CCAT is above every code that starts with C, and C15 is above C151."""
    return other.startswith(topic.removesuffix("CAT"))
