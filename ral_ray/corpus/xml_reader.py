"""The base of formats that keep each document in an XML file of its own."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.files import reading
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.tables.cells import joined
from ral_ray.errors import UserError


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
