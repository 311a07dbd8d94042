"""Multi-label classifiers behind one interface, with their threshold and metrics."""

CLASSIFIERS = {
    "finetune": "ral_ray.classifiers.residual:by_recipe",
    "frozen": "ral_ray.classifiers.frozen:Frozen",
}
