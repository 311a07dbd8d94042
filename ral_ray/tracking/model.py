"""Makes an exported model's folder an MLflow model too."""

import logging
import os
import warnings
from importlib.metadata import version
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory

from ral_ray.util.process import silence_libraries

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
            loader_module="ral_ray.orchestration.mlflow_model",
            code_paths=[str(source)],
            signature=ModelSignature(inputs=Schema([ColSpec("string")])),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
