"""Where a model may be written."""

from pathlib import Path

from ral_ray.errors import UserError
from ral_ray.exported.format import DESCRIPTION, WEIGHTS

MLFLOW_FILES = {"MLmodel", "code", "conda.yaml", "python_env.yaml", "requirements.txt"}


def check_model_destination(folder: Path) -> None:
    """An earlier model may be replaced, but nothing else that lies there."""
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    foreign = {
        name for name in names - MLFLOW_FILES - {DESCRIPTION, WEIGHTS} if not name.startswith("encoder-")
    }
    if foreign or (names and not {DESCRIPTION, WEIGHTS} <= names):
        raise UserError(f"{folder} exists and holds more than an exported model; choose another name")
    if folder.resolve() == Path.cwd():
        raise UserError("a model replaces its folder, so it cannot be written to the working folder")
