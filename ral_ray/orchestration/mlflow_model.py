"""What MLflow loads an exported model with. Stored models name this module, so it must stay here."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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
