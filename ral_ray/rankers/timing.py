"""How long a ranker worked in one round."""

from pydantic import BaseModel


class RankerTime(BaseModel):
    started: float  # seconds since the epoch
    seconds: float
    feature_seconds: float
