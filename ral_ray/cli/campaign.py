"""The `campaign` commands."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ral_ray.cli.terminal import Settings, console, embedding_progress, parsed
from ral_ray.corpus.wording import counted, examples

if TYPE_CHECKING:
    from ral_ray.campaign.campaign import Batch, Campaign
    from ral_ray.campaign.intake import Intake

app = typer.Typer(help="Label your own texts, a batch at a time.", no_args_is_help=True)

Folder = Annotated[str, typer.Argument(metavar="DIR", help="The campaign's folder")]
BatchNumber = Annotated[int, typer.Argument(help="A batch's number, as `status` lists it")]
Out = Annotated[str, typer.Option(help=".csv, .xlsx, .jsonl, or .json for Label Studio")]
DATA = typer.Option(help="A file, a folder or hf:owner/name")
LABELS = typer.Option(help="A file with a label on each line, or JSON of label to description")


@contextmanager
def _opened(folder: str) -> Iterator["Campaign"]:
    from ral_ray.campaign.campaign import Campaign

    with embedding_progress() as report:
        yield Campaign(folder, report)


@app.command()
def init(
    folder: Folder, data: Annotated[str, DATA], labels: Annotated[str, LABELS], settings: Settings = None
) -> None:
    """Start a campaign. Rows that have labels are its starting set."""
    from ral_ray.campaign.settings import CampaignSettings

    with _opened(folder) as campaign:
        intake = campaign.init(data, labels, **parsed(settings, *CampaignSettings.model_fields))
    _show_intake(intake)


@app.command()
def add(
    folder: Folder,
    data: Annotated[str | None, DATA] = None,
    labels: Annotated[str | None, LABELS] = None,
    settings: Settings = None,
) -> None:
    """Add texts or labels."""
    with _opened(folder) as campaign:
        intake = campaign.add(data, labels, **parsed(settings))
    _show_intake(intake)
    if labels:
        console.print(
            "Earlier answers count as lacking a new label; `campaign answers` lets you review them."
        )


@app.command("next")
def next_batch(
    folder: Folder, out: Out, size: Annotated[int, typer.Option(help="Texts in the batch")] = 25
) -> None:
    """Choose the next texts to label."""
    with _opened(folder) as campaign:
        batch = campaign.next(out, size)
    _show_batch(batch, folder, out)


@app.command()
def resend(folder: Folder, batch: BatchNumber, out: Out) -> None:
    """Write the unanswered texts of a batch again."""
    with _opened(folder) as campaign:
        _show_batch(campaign.resend(batch, out), folder, out)


@app.command()
def release(folder: Folder, batch: BatchNumber) -> None:
    """Let the unanswered texts of a batch be chosen again."""
    with _opened(folder) as campaign:
        console.print(f"Released {counted(campaign.release(batch), 'text')}.")


@app.command()
def submit(
    folder: Folder,
    file: Annotated[str, typer.Argument(help="A batch with answers, or Label Studio's JSON export")],
    settings: Settings = None,
    again: Annotated[bool, typer.Option("--again", help="Let the file undo corrections")] = False,
) -> None:
    """Hand in answers: all or part of a batch, or corrections."""
    with _opened(folder) as campaign:
        receipt = campaign.submit(file, again, **parsed(settings))
    corrected = f" ({examples(receipt.corrected)})" if receipt.corrected else ""
    console.print(
        f"{receipt.labelled} labelled, {receipt.skipped} skipped, {len(receipt.corrected)} corrected"
        f"{corrected}, {receipt.unchanged} unchanged, {receipt.unanswered} not answered yet."
    )
    if receipt.unread:
        console.print(f"Did not record what else the file holds: {examples(receipt.unread)}.")
    if receipt.outdated:
        console.print(
            f"Kept {counted(len(receipt.outdated), 'answer')} that this file would skip, or turn back to an "
            f"earlier one ({examples(receipt.outdated)}); --again takes the file's."
        )


@app.command()
def answers(folder: Folder, out: Annotated[str, typer.Option(help=".csv, .xlsx or .jsonl")]) -> None:
    """Write all answers so far, to keep or to correct."""
    with _opened(folder) as campaign:
        console.print(f"{counted(campaign.answers(out), 'answer')} in {out}.")


@app.command()
def status(
    folder: Folder,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON")] = False,
) -> None:
    """Show the estimated F1, the weak labels, and whether more labelling pays."""
    with _opened(folder) as campaign:
        found = campaign.status()
    console.print(json.dumps(asdict(found), indent=1) if as_json else str(found))


@app.command()
def export(folder: Folder, model: Annotated[str, typer.Argument(help="The folder to write")]) -> None:
    """Train on all answers, and write the model."""
    with _opened(folder) as campaign:
        campaign.export(model)
    console.print(f"Model: {model}")


def _show_intake(intake: "Intake") -> None:
    for problem in intake.problems:
        console.print(problem)
    console.print(f"Took in {counted(intake.texts, 'text')} and {counted(intake.answers, 'answer')}.")
    console.print(f"The campaign has {counted(len(intake.labels), 'label')}: {examples(intake.labels, 6)}")


def _show_batch(batch: "Batch", folder: str, out: str) -> None:
    from ral_ray.campaign.campaign import CONFIG

    console.print(f"Batch {batch.number}: {counted(len(batch.ids), 'text')} in {out}.")
    if out.lower().endswith(".json"):
        console.print(f"Import it into a Label Studio project whose labelling config is {folder}/{CONFIG}.")
    elif out.lower().endswith(".jsonl"):
        console.print('Set "labels" to a list, to [] if no label applies, or to "(skip)".')
    else:
        console.print("Under `labels`, write a text's labels as a|b, (none) if no label applies, or (skip).")
