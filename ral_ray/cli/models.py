"""The commands for exported models."""

import json
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from ral_ray.cli.terminal import Settings, console, embedding_progress, parsed
from ral_ray.corpus.wording import counted

app = typer.Typer()


@app.command()
def export(
    output: Annotated[str, typer.Argument(help="A run's output")],
    trial: Annotated[str, typer.Argument(help="A trial's name, as in hpo/ral-plus/seed0")],
    model: Annotated[str, typer.Argument(help="The folder to write")],
    data_root: Annotated[str | None, typer.Option(help="Where the run's datasets are now")] = None,
) -> None:
    """Write the last model of a sweep's trial."""
    from ral_ray.exported.from_trial import export_trial

    export_trial(output, trial, model, data_root)
    console.print(f"Model: {model}")


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help="An exported model's folder")],
    file: Annotated[str, typer.Argument(help="A file, a folder or hf:owner/name")],
    settings: Settings = None,
    out: Annotated[
        str | None, typer.Option(help=".jsonl, .csv or .xlsx; without it, JSON Lines are printed")
    ] = None,
) -> None:
    """Label new texts with an exported model."""
    from ral_ray.exported.model import Model
    from ral_ray.exported.prediction_files import predict_file

    with embedding_progress() as report:
        count, problems = predict_file(Model(model), file, out, report, **parsed(settings))
    print(*problems, f"Labelled {counted(count, 'row')}.", sep="\n", file=sys.stderr)


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="An exported model's folder")],
    file: Annotated[str, typer.Argument(help="Labelled texts that the model has not seen")],
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON")] = False,
) -> None:
    """Show a model's precision, recall and F1 for each label."""
    from ral_ray.exported.evaluation import evaluate_file
    from ral_ray.exported.model import Model

    with embedding_progress() as report:
        found, notes = evaluate_file(Model(model), file, report, **parsed(settings))
    sys.stderr.writelines(f"{note}\n" for note in notes)
    console.print(json.dumps(asdict(found), indent=1) if as_json else str(found))
