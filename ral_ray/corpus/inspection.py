"""A corpus as `ral-ray inspect` shows it."""

import textwrap

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.summary import CorpusSummary, summarise

COMMONEST_SHOWN = 10
RAREST_SHOWN = 5
SAMPLE_CHARACTERS = 400


def describe(corpus: Corpus) -> RenderableType:
    summary = summarise(corpus)
    parts: list[RenderableType] = [_literal(corpus.name, "bold"), _sizes(summary)]
    if corpus.label_keys:
        parts += [_heading("Pool texts by label"), _distribution(corpus, summary)]
    if len(pool := corpus.splits["pool"]):
        keys = ", ".join(corpus.label_keys[column] for column in pool.labels[:1].indices)
        parts += [
            _heading("Sample"),
            _literal(f"id: {pool.ids[0].as_py()}"),
            _literal(f"labels: {keys or '(none)'}"),
            _literal(_shortened(pool.texts[0].as_py())),
        ]
    parts += [_heading("Problems"), *(_literal(f"- {problem}") for problem in corpus.problems or ["None."])]
    return Group(*parts)


def _sizes(summary: CorpusSummary) -> Table:
    table = Table("", "", box=None, show_header=False, pad_edge=False)
    table.columns[1].justify = "right"
    for split, size in summary.texts.items():
        table.add_row(f"{split} texts", f"{size:,}")
    table.add_row("labels", f"{len(summary.label_counts):,}")
    table.add_row("labels with no test example", f"{summary.labels_without_test_example:,}")
    table.add_row("labels per text", f"{summary.labels_per_text:.2f}")
    table.add_row("median words", f"{summary.median_words:g}")
    return table


def _distribution(corpus: Corpus, summary: CorpusSummary) -> Table:
    table = Table("", "", "", box=None, show_header=False, pad_edge=False)
    table.columns[1].justify = "right"
    names = dict(zip(corpus.label_keys, corpus.label_names, strict=True))
    largest = max(1, *summary.label_counts.values())
    hidden = range(COMMONEST_SHOWN, len(names) - RAREST_SHOWN)
    for rank, (key, count) in enumerate(summary.label_counts.items()):
        if rank not in hidden:
            label = key if names[key] == key else f"{key} ({names[key]})"
            table.add_row(_literal(label), f"{count:,}", Bar(largest, 0, count, width=20))
        elif rank == hidden.start:
            table.add_row(f"... {len(hidden):,} more")
    return table


def _heading(title: str) -> Text:
    return Text(f"\n{title}", style="bold")


def _shortened(text: str) -> str:
    # wrap() and not shorten(), which gives up on scripts that are written without spaces.
    first, *rest = textwrap.wrap(text[: 2 * SAMPLE_CHARACTERS], SAMPLE_CHARACTERS) or [""]
    return f"{first} ..." if rest else first


def _literal(text: str, style: str = "") -> Text:
    """Data must not act as markup, nor reach the terminal as control characters."""
    spaced = " ".join(text.split())
    return Text("".join(char if char.isprintable() else ascii(char)[1:-1] for char in spaced), style=style)
