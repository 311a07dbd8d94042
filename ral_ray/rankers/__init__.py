"""Rankers order the unlabelled texts. Each is a strategy of its own and can be part of an agent's state."""

RANKERS = {
    "alps": "ral_ray.rankers.alps:Alps",
    "cvirs": "ral_ray.rankers.cvirs:Cvirs",
    "dal": "ral_ray.rankers.dal:Dal",
    "label-names": "ral_ray.rankers.rare_labels:LabelNames",
    "rare-labels": "ral_ray.rankers.rare_labels:RareLabels",
    "rare-uncertainty": "ral_ray.rankers.rare_labels:RareUncertainty",
    "subword": "ral_ray.rankers.subword:Subword",
    "uncertainty": "ral_ray.rankers.uncertainty:Uncertainty",
    "variance": "ral_ray.rankers.variance:Variance",
}
