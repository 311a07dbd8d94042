"""Rankers order the unlabelled texts. Each is a strategy of its own and can be part of an agent's state."""

RANKERS = {
    "alps": "ral_ray.rankers.alps:Alps",
    "cvirs": "ral_ray.rankers.cvirs:Cvirs",
    "dal": "ral_ray.rankers.dal:Dal",
    "subword": "ral_ray.rankers.subword:Subword",
    "uncertainty": "ral_ray.rankers.uncertainty:Uncertainty",
}
