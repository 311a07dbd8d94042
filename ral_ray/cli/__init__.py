"""The command line. Each command imports what it needs, so that help and mistakes answer at once."""

import sys
from collections.abc import Sequence

import typer

from ral_ray.cli import campaign, data, models, reports, sweeps
from ral_ray.errors import UserError
from ral_ray.util.process import collect_garbage_rarely

app = typer.Typer(
    help="Reinforced active learning for multi-label text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (sweeps, reports, data, models):
    app.add_typer(commands.app)
app.add_typer(campaign.app, name="campaign")


def main(arguments: Sequence[str] | None = None) -> None:
    collect_garbage_rarely()
    sys.path.append("")  # plug-ins may lie in the working folder
    try:
        app(arguments, prog_name="ral-ray")
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
