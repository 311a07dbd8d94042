"""Reuters Corpus Volume 1: a NewsML file per story, labelled with topic codes."""

from xml.etree.ElementTree import Element

from ral_ray.corpus.hierarchy import leaves
from ral_ray.corpus.reader import Record
from ral_ray.corpus.xml_reader import XmlReader, text_of

LAST_TRAINING_ID = 26150  # the chronological split of Lewis et al. (2004)


class Rcv1Reader(XmlReader):
    fields = "RCV1: id from itemid, text from headline and paragraphs, labels from the topic codes"
    root_tag = "newsitem"

    def record(self, document: Element) -> Record:
        key = document.get("itemid", "").strip()
        text = text_of([*document.findall("headline"), *document.findall("text/p")])
        codes = document.findall("metadata/codes[@class='bip:topics:1.0']/code[@code]")
        topics = leaves((code.attrib["code"].strip() for code in codes), _is_above)
        is_test = key.isdecimal() and int(key) > LAST_TRAINING_ID
        # Every story should have a topic, so one without is a gap in the labelling.
        return Record(key, text, topics or None, "test" if is_test else "pool")


def _is_above(topic: str, other: str) -> bool:
    """CCAT is above every code that starts with C, and C15 is above C151."""
    return other.startswith(topic.removesuffix("CAT"))
