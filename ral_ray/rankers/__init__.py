"""Rankers order the unlabelled texts. Each is a strategy of its own and can be part of an agent's state."""

RANKERS = {
    "adaptive": "ral_ray.rankers.cardinality:Adaptive",
    "alps": "ral_ray.rankers.alps:Alps",
    "badge": "ral_ray.rankers.diversity:Badge",
    "bald": "ral_ray.rankers.confidence:Bald",
    "cal": "ral_ray.rankers.confidence:Cal",
    "coreset": "ral_ray.rankers.diversity:Coreset",
    "cvirs": "ral_ray.rankers.cvirs:Cvirs",
    "dal": "ral_ray.rankers.dal:Dal",
    "entropy": "ral_ray.rankers.confidence:Entropy",
    "label-names": "ral_ray.rankers.rare_labels:LabelNames",
    "least-confidence": "ral_ray.rankers.confidence:LeastConfidence",
    "margin": "ral_ray.rankers.confidence:Margin",
    "mmc": "ral_ray.rankers.cardinality:Mmc",
    "rare-labels": "ral_ray.rankers.rare_labels:RareLabels",
    "rare-uncertainty": "ral_ray.rankers.rare_labels:RareUncertainty",
    "subword": "ral_ray.rankers.subword:Subword",
    "typiclust": "ral_ray.rankers.diversity:TypiClust",
    "uncertainty": "ral_ray.rankers.uncertainty:Uncertainty",
    "variance": "ral_ray.rankers.variance:Variance",
}
