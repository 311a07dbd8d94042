"""The commands for datasets."""

from typing import Annotated

import typer

from ral_ray.cli.terminal import console, parsed
from ral_ray.corpus.builders import BUILDERS

app = typer.Typer()


@app.command()
def inspect(
    dataset: Annotated[str, typer.Argument(help="A built-in name, a file or a folder")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="The dataset's own keys, and data.* settings"),
    ] = None,
) -> None:
    """Show a dataset's sizes, label distribution and problems."""
    from ral_ray.config.parsing import validate
    from ral_ray.corpus.inspection import describe
    from ral_ray.corpus.load import dataset_at, load_corpus
    from ral_ray.corpus.settings import DataConfig

    settings = parsed(overrides, "data")
    data = validate(DataConfig, settings.pop("data", {}), "data.")
    corpus = load_corpus(dataset_at(dataset, settings), data)
    console.print(corpus.source)
    console.print(describe(corpus), soft_wrap=False)


@app.command()
def build(
    name: Annotated[str, typer.Argument(help=", ".join(sorted(BUILDERS)))],
    source: Annotated[str, typer.Argument(help="The folder with the publisher's files")],
    folder: Annotated[str, typer.Argument(help="The dataset folder to write, new or empty")],
) -> None:
    """Build one of the study's corpora from files that you have downloaded."""
    from pathlib import Path

    from ral_ray.corpus.builders.folder import build_folder

    console.print(build_folder(name, Path(source), Path(folder)))
