"""The command line. Each command imports what it needs, so that help and mistakes answer at once."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ral_ray.campaign import commands
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError
from ral_ray.garbage import collect_garbage_rarely
from ral_ray.terminal import Settings, console, embedding_progress, parsed

app = typer.Typer(
    help="Reinforced active learning for multi-label text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(commands.app, name="campaign")

Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings, as in seeds=[0,1]")
]


@app.command()
def run(
    config: Annotated[str, typer.Argument(help="A YAML file or a preset's name")] = "demo",
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list the trials and what they need")
    ] = False,
) -> None:
    """Run a sweep, or resume it."""
    from ral_ray.config_file import check_files, load_experiment

    experiment = load_experiment(config, overrides or ())
    if dry_run:
        from ral_ray.dry_run import describe_sweep

        console.print(describe_sweep(experiment), soft_wrap=False)
        return
    check_files(experiment)
    from ral_ray.run import run_experiment

    try:
        run_experiment(experiment, console)
    except KeyboardInterrupt:
        console.print("Stopped. The same command resumes the run.")
        raise typer.Exit(130) from None


@app.command()
def report(output: Annotated[str, typer.Argument(help="A run's output")]) -> None:
    """Rebuild the report and the tables from a run's files."""
    from ral_ray.record.folder import RunFolder
    from ral_ray.record.publish import publish
    from ral_ray.reporting.console import results_table

    folder = RunFolder(output)
    console.print(results_table(publish(folder)), soft_wrap=False)
    console.print(f"Report: {folder.store.address}/report.html")


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow UI on loopback."""
    from ral_ray.orchestration.mlflow_location import open_ui

    open_ui(port)


@app.command()
def inspect(
    dataset: Annotated[str, typer.Argument(help="A built-in name, a file or a folder")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="The dataset's own keys, and data.* settings"),
    ] = None,
) -> None:
    """Show a dataset's sizes, label distribution and problems."""
    from ral_ray.config_file import validate
    from ral_ray.corpus.inspection import describe
    from ral_ray.corpus.load import dataset_at, load_corpus
    from ral_ray.corpus.settings import DataConfig

    settings = parsed(overrides, "data")
    data = validate(DataConfig, settings.pop("data", {}), "data.")
    console.print(describe(load_corpus(dataset_at(dataset, settings), data)), soft_wrap=False)


@app.command()
def build(
    name: Annotated[str, typer.Argument(help="arxiv, cooking, goemotions or reuters")],
    source: Annotated[str, typer.Argument(help="The folder with the publisher's files")],
    folder: Annotated[str, typer.Argument(help="The dataset folder to write, new or empty")],
) -> None:
    """Build one of the study's corpora from files that you have downloaded."""
    from pathlib import Path

    from ral_ray.corpus.builders.folder import build_folder

    console.print(build_folder(name, Path(source), Path(folder)))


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


def main(arguments: Sequence[str] | None = None) -> None:
    collect_garbage_rarely()
    sys.path.append("")  # plug-ins may lie in the working folder
    try:
        app(arguments, prog_name="ral-ray")
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
