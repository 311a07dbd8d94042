"""The commands that show a run's results."""

from typing import Annotated

import typer

from ral_ray.cli.terminal import console
from ral_ray.errors import UserError

app = typer.Typer()


@app.command()
def report(
    outputs: Annotated[list[str], typer.Argument(metavar="OUTPUT...", help="A run's output, or several")],
    baseline: Annotated[str, typer.Option(help="The strategy that the others are compared with")] = "random",
    out: Annotated[
        str | None, typer.Option(help="Folder for the report; by default the run's, or runs/A-vs-B")
    ] = None,
) -> None:
    """Rebuild a run's report and tables, or compare several runs in one."""
    from ral_ray.experiment.folder import MANIFEST
    from ral_ray.experiment.store import Store
    from ral_ray.reporting.console import results_table
    from ral_ray.reporting.publish import write_report
    from ral_ray.reporting.results import load_results

    results = load_results(*outputs, baseline=baseline)
    store = Store(out or (f"runs/{results.name.replace(' vs ', '-vs-')}" if outputs[1:] else outputs[0]))
    if store.read(MANIFEST) and {Store(output).address for output in outputs} != {store.address}:
        raise UserError(f"{store.address} is a run's output, and keeps its own report; set another --out")
    write_report(results, store)
    console.print(results_table(results), soft_wrap=False)
    console.print(f"Report: {store.address}/report.html")


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI on loopback, and print a link to the latest sweep's curves."""
    from ral_ray.tracking.store import open_ui

    open_ui(port)
