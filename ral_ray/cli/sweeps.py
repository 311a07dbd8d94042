"""The commands that run sweeps."""

from typing import Annotated

import typer

from ral_ray.cli.terminal import console

app = typer.Typer()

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
    local: Annotated[bool, typer.Option("--local", help="In this process and without Ray, to debug")] = False,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run again the trials whose model or code has changed")
    ] = False,
) -> None:
    """Run a sweep, or resume it."""
    from ral_ray.experiment.config_file import load_experiment

    experiment = load_experiment(config, overrides or ())
    if dry_run:
        from ral_ray.cli.dry_run import describe_sweep

        console.print(describe_sweep(experiment), soft_wrap=False)
        return
    from ral_ray.orchestration.run import run_experiment

    try:
        run_experiment(experiment, console, local, rerun)
    except KeyboardInterrupt:
        console.print("Stopped. The same command resumes the run.")
        raise typer.Exit(130) from None


@app.command()
def pretrain(
    config: Annotated[str, typer.Argument(help="A YAML file or a preset's name")],
    overrides: Overrides = None,
    local: Annotated[bool, typer.Option("--local", help="In this process and without Ray")] = False,
) -> None:
    """Train a policy for ral-plus on labelled corpora, or resume that."""
    from ral_ray.experiment.pretraining.config import load_pretraining

    settings = load_pretraining(config, overrides or ())
    from ral_ray.orchestration import pretrain

    try:
        pretrain.pretrain(settings, console, local)
    except KeyboardInterrupt:
        console.print("Stopped. The same command resumes the pretraining.")
        raise typer.Exit(130) from None


@app.command()
def status(output: Annotated[str, typer.Argument(help="A run's output")]) -> None:
    """Show the progress, scores and failures of a running or stopped sweep."""
    from ral_ray.cli.status import describe_status
    from ral_ray.experiment.folder import RunFolder

    console.print(describe_status(RunFolder(output)), soft_wrap=False)
