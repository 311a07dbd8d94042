"""The `campaign` commands."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ral_ray.cli.terminal import Settings, console, embedding_progress, parsed
from ral_ray.corpus.wording import counted, examples

if TYPE_CHECKING:
    from ral_ray.campaign.campaign import Batch, Campaign
    from ral_ray.campaign.intake import Intake

app = typer.Typer(help="Label your own texts, in a browser or a batch at a time.", no_args_is_help=True)

Folder = Annotated[str, typer.Argument(metavar="DIR", help="The campaign's folder")]
BatchNumber = Annotated[int, typer.Argument(help="A batch's number, as `status` lists it")]
Out = Annotated[str, typer.Option(help=".csv, .xlsx, .jsonl, or .json for Label Studio")]
Label = Annotated[str, typer.Argument(help="A label")]
Size = Annotated[int, typer.Option(help="Texts in the file")]
Table = Annotated[str, typer.Option("--out", help=".csv, .xlsx or .jsonl")]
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
    console.print(f"Label them with `ral-ray campaign serve {folder}`.")


@app.command()
def serve(
    folder: Folder,
    port: Annotated[int | None, typer.Option(help="8765 unless given; 0 takes any free one")] = None,
    new_token: Annotated[bool, typer.Option("--new-token", help="Make earlier addresses invalid")] = False,
) -> None:
    """Serve the labelling page on this machine, until Ctrl-C."""
    from ral_ray.campaign.campaign import Campaign

    with suppress(KeyboardInterrupt):
        Campaign(folder).serve(port, new_token)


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
        console.print("Earlier answers say nothing of a new label; `campaign review` offers the likely ones.")


@app.command("set")
def change_settings(folder: Folder, settings: Settings = None) -> None:
    """Change settings, such as double_share or classifier.model, and show them."""
    from ral_ray.campaign.settings import CampaignSettings
    from ral_ray.config.parsing import parse_overrides

    with _opened(folder) as campaign:
        now = campaign.set(**parse_overrides(settings or (), CampaignSettings))
    encoder = now.classifier
    console.print(f"seed={now.seed} initial_size={now.initial_size} double_share={now.double_share}")
    console.print(f"classifier.model={encoder.model} classifier.max_length={encoder.max_length}")


@app.command()
def prepare(folder: Folder) -> None:
    """Embed the texts now, so that no later batch waits for it."""
    with _opened(folder) as campaign:
        campaign.prepare()


@app.command("next")
def next_batch(
    folder: Folder,
    out: Out,
    size: Size = 25,
    author: Annotated[str | None, typer.Option(help="Who will answer; needed for second opinions")] = None,
) -> None:
    """Choose the next texts to label."""
    with _opened(folder) as campaign:
        batch = campaign.next(out, size, author)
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
    author: Annotated[
        str | None, typer.Option(help="Who answered, if not whom the batch was for, or you")
    ] = None,
    checked: Annotated[
        bool, typer.Option("--checked", help="Every row was checked against all labels")
    ] = False,
) -> None:
    """Hand in answers: all or part of a batch, or corrections."""
    with _opened(folder) as campaign:
        receipt = campaign.submit(file, again, author, checked, **parsed(settings))
    corrected = f" ({examples(receipt.corrected)})" if receipt.corrected else ""
    console.print(
        f"{receipt.labelled} labelled, {receipt.skipped} skipped, {len(receipt.corrected)} corrected"
        f"{corrected}, {receipt.unchanged} unchanged, {receipt.unanswered} not answered yet."
    )
    confirmed = f" {counted(receipt.confirmed, 'earlier answer')} confirmed." if receipt.confirmed else ""
    console.print(f"Author: {receipt.author}.{confirmed}")
    if receipt.disputed:
        console.print(
            f"Somebody else gave other labels to {counted(len(receipt.disputed), 'text')} "
            f"({examples(receipt.disputed)}); `campaign review` lists them for a decision."
        )
    if receipt.unread:
        console.print(f"Did not record what else the file holds: {examples(receipt.unread)}.")
    if receipt.outdated:
        console.print(
            f"Kept {counted(len(receipt.outdated), 'answer')} that this file would skip, or turn back to an "
            f"earlier one ({examples(receipt.outdated)}); --again takes the file's."
        )


@app.command()
def answers(folder: Folder, out: Table) -> None:
    """Write all answers so far, to keep or to correct."""
    with _opened(folder) as campaign:
        console.print(f"{counted(campaign.answers(out), 'answer')} in {out}.")


@app.command()
def review(folder: Folder, out: Table, size: Size = 25) -> None:
    """Write the answers that need a second look: disagreements first, then likely mistakes."""
    with _opened(folder) as campaign:
        kinds = Counter(doubt.kind for doubt in campaign.review(out, size))
    console.print(
        f"{counted(kinds.total(), 'text')} in {out} ({', '.join(f'{k}: {n}' for k, n in kinds.items())})."
    )
    console.print("Write the right labels under `labels`, also where the answer stands, and submit the file.")


@app.command()
def audit(folder: Folder, size: Annotated[int, typer.Option(help="Texts in the whole sample")] = 200) -> None:
    """Set a random sample aside, to measure the model on."""
    with _opened(folder) as campaign:
        drawn, answered = campaign.audit(size)
    console.print(f"Drew {counted(drawn, 'text')}. The page and `next` hand them out first.")
    if answered:
        console.print(f"{answered:,} of them had an answer already; the model no longer learns from those.")


@app.command()
def rename(folder: Folder, label: Label, name: Annotated[str, typer.Argument(help="Its new name")]) -> None:
    """Rename a label."""
    with _opened(folder) as campaign:
        campaign.rename(label, name)


@app.command()
def merge(
    folder: Folder,
    labels: Annotated[list[str], typer.Argument(help="The labels to join")],
    into: Annotated[str, typer.Option(help="One of them, another label, or a new name")],
) -> None:
    """Join labels into one."""
    with _opened(folder) as campaign:
        campaign.merge(labels, into)


@app.command()
def remove(folder: Folder, label: Label) -> None:
    """Remove a label. The record keeps the answers as they were given."""
    with _opened(folder) as campaign:
        campaign.remove(label)


@app.command()
def aim(
    folder: Folder,
    label: Label,
    precision: Annotated[float | None, typer.Option(help="As in 0.9")] = None,
    recall: Annotated[float | None, typer.Option(help="As in 0.9")] = None,
) -> None:
    """Give a label a precision or a recall to aim for; with neither, its best F1."""
    with _opened(folder) as campaign:
        campaign.aim(label, precision, recall)


@app.command()
def status(
    folder: Folder,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON")] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Add a table of the labels")] = False,
) -> None:
    """Show the estimated F1, the weak labels, and whether more labelling pays."""
    with _opened(folder) as campaign:
        found = campaign.status()
    console.print(json.dumps(asdict(found), indent=1) if as_json else str(found))
    if labels and not as_json:
        console.print(f"\n{found.by_label()}")


@app.command()
def predict(folder: Folder, out: Table) -> None:
    """Write the whole pool: people's answers where there are any, and predictions elsewhere."""
    with _opened(folder) as campaign:
        console.print(f"{counted(campaign.predict(out), 'text')} in {out}.")


@app.command()
def export(
    folder: Folder,
    model: Annotated[str, typer.Argument(help="The folder to write")],
    finetune: Annotated[
        bool, typer.Option("--finetune", help="Also train the encoder; slow on a CPU")
    ] = False,
) -> None:
    """Train on all answers, and write the model."""
    with _opened(folder) as campaign:
        contents = campaign.export(model, finetune)
    console.print(f"Model: {model}\n{contents}")


def _show_intake(intake: "Intake") -> None:
    for problem in intake.problems:
        console.print(problem)
    console.print(f"Took in {counted(intake.texts, 'text')} and {counted(intake.answers, 'answer')}.")
    console.print(f"The campaign has {counted(len(intake.labels), 'label')}: {examples(intake.labels, 6)}")


def _show_batch(batch: "Batch", folder: str, out: str) -> None:
    from ral_ray.campaign.folder import CONFIG

    console.print(f"Batch {batch.number}: {counted(len(batch.ids), 'text')} in {out}.")
    if out.lower().endswith(".json"):
        console.print(f"Import it into a Label Studio project whose labelling config is {folder}/{CONFIG}.")
    elif out.lower().endswith(".jsonl"):
        console.print('Set "labels" to a list, to [] if no label applies, or to "(skip)".')
    else:
        console.print("Under `labels`, write a text's labels as a|b, (none) if no label applies, or (skip).")
