"""Where a model may be written."""

import logging
import shutil
import uuid
from contextlib import AbstractContextManager
from pathlib import Path

from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError
from ral_ray.exported.format import DESCRIPTION, WEIGHTS
from ral_ray.util.files import KEPT, LEDGER, changed_files, output_folder

MLFLOW_FILES = {"MLmodel", "code", "conda.yaml", "python_env.yaml", "requirements.txt"}


def check_model_destination(folder: Path) -> None:
    """An earlier model may be replaced, but nothing that somebody has put into it or changed."""
    if not folder.exists():
        return
    if folder.resolve() in (Path.cwd(), *Path.cwd().parents):
        raise UserError("a model replaces its folder, so it cannot be written to the working folder")
    if _is_model_without_ledger(folder):
        return
    if changed := changed_files(folder) if folder.is_dir() else [folder.name]:
        raise UserError(
            f"{folder} exists and holds more than an exported model ({examples(changed)} would be lost); "
            "choose another name"
        )


def model_draft(folder: Path) -> AbstractContextManager[Path]:
    """The folder to create and fill. Whatever happens, `folder` holds the old model or the new one, whole."""
    return output_folder(folder, _make_way)


def _make_way(folder: Path) -> None:
    check_model_destination(folder)
    if _is_model_without_ledger(folder):
        copy = shutil.copytree(folder, folder.with_name(f"{folder.name}-{KEPT}-{uuid.uuid4().hex[:8]}"))
        logging.getLogger("ral_ray").warning(
            "Copied the earlier model to %s, since it does not tell whether anybody has changed it.", copy
        )


def _is_model_without_ledger(folder: Path) -> bool:
    """As release 0.1.0 wrote them, or as a copy that leaves hidden files behind."""
    if not folder.is_dir() or (folder / LEDGER).exists():
        return False
    names = {path.name for path in folder.iterdir() if not path.name.startswith("encoder-")}
    return names - MLFLOW_FILES == {DESCRIPTION, WEIGHTS}
