"""Makes an exported model's folder an MLflow model too, and is the module that MLflow loads it with."""

import logging
import os
import warnings
from importlib.metadata import version
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ral_ray.orchestration.quiet import silence_libraries

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).parent.parent

# What predicting needs. ral-ray itself goes along as source, since no package index has it.
REQUIREMENTS = (
    *("huggingface-hub", "numpy", "pandas", "pyarrow", "pydantic", "safetensors"),
    *("scikit-learn", "scipy", "torch", "transformers"),
)


def describe_to_mlflow(folder: Path) -> None:
    """The folder must be empty."""
    silence_libraries()
    os.environ["MLFLOW_UV_AUTO_DETECT"] = "false"  # or it would copy project files from the working folder
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # An example would have MLflow load the model, whose own files are not there yet.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    with TemporaryDirectory() as scratch:
        # The presets are a link to a folder in which users may keep configs of their own.
        source = copytree(
            PACKAGE, Path(scratch, PACKAGE.name), ignore=ignore_patterns("presets", "__pycache__")
        )
        pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            code_paths=[str(source)],
            signature=ModelSignature(inputs=Schema([ColSpec("string")])),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )


class _Predictor:
    def __init__(self, folder: str) -> None:
        from ral_ray.exported.model import Model

        self._model = Model(folder)

    def predict(self, texts: "pd.DataFrame", params: dict[str, Any] | None = None) -> "pd.DataFrame":
        """The signature has made a frame of one column from whatever was given."""
        import pandas as pd

        predictions = self._model.predict(texts.iloc[:, 0].fillna("").tolist())
        return pd.DataFrame(map(vars, predictions), index=texts.index, columns=["labels", "scores"])


def _load_pyfunc(folder: str) -> _Predictor:
    return _Predictor(folder)
