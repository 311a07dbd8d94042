"""Reinforced active learning for multi-label specialist text.

The names below are loaded when first used, so that the command line starts at once.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ral_ray.campaign.campaign import Batch, Campaign
    from ral_ray.campaign.intake import Intake
    from ral_ray.campaign.status import Status
    from ral_ray.campaign.submission import Receipt
    from ral_ray.errors import UserError
    from ral_ray.exported.evaluation import Evaluation, evaluate_file
    from ral_ray.exported.from_trial import export_trial
    from ral_ray.exported.model import Model, Prediction
    from ral_ray.exported.prediction_files import predict_file
    from ral_ray.orchestration.api import run
    from ral_ray.reporting.results import Results
    from ral_ray.reporting.results import load_results as load

__all__ = [
    "Batch",
    "Campaign",
    "Evaluation",
    "Intake",
    "Model",
    "Prediction",
    "Receipt",
    "Results",
    "Status",
    "UserError",
    "evaluate_file",
    "export_trial",
    "load",
    "predict_file",
    "run",
]

_MODULES = {
    **dict.fromkeys(("Batch", "Campaign"), "campaign.campaign"),
    **dict.fromkeys(("Evaluation", "evaluate_file"), "exported.evaluation"),
    **dict.fromkeys(("Model", "Prediction"), "exported.model"),
    "Intake": "campaign.intake",
    "Receipt": "campaign.submission",
    "Results": "reporting.results",
    "Status": "campaign.status",
    "UserError": "errors",
    "export_trial": "exported.from_trial",
    "predict_file": "exported.prediction_files",
    "load": "reporting.results:load_results",
    "run": "orchestration.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ral_ray' has no attribute '{name}'")
    module, _, original = _MODULES[name].partition(":")
    return pkgutil.resolve_name(f"ral_ray.{module}:{original or name}")
