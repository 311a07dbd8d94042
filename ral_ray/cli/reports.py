"""The commands that show a run's results."""

from typing import Annotated

import typer

from ral_ray.cli.terminal import console

app = typer.Typer()


@app.command()
def report(output: Annotated[str, typer.Argument(help="A run's output")]) -> None:
    """Rebuild the report and the tables from a run's files."""
    from ral_ray.experiment.folder import RunFolder
    from ral_ray.reporting.console import results_table
    from ral_ray.reporting.publish import publish

    folder = RunFolder(output)
    console.print(results_table(publish(folder)), soft_wrap=False)
    console.print(f"Report: {folder.store.address}/report.html")


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow UI on loopback."""
    from ral_ray.tracking.store import open_ui

    open_ui(port)
