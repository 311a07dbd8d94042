"""Query strategies. Each ranker is one too, under its own name."""

from ral_ray.rankers import RANKERS

OWN_STRATEGIES = {
    "random": "ral_ray.strategies.base:Random",
    "ral-plus": "ral_ray.strategies.ral_plus.strategy:RalPlus",
    "ral": "ral_ray.strategies.ral.strategy:Ral",
    "ral-nostrats": "ral_ray.strategies.ral.strategy:RalWithoutRankers",
    "coinflip": "ral_ray.strategies.ral.strategy:CoinFlip",
}
STRATEGIES = (*OWN_STRATEGIES, *RANKERS)
