"""Multi-label classifiers behind one interface, with their threshold and metrics."""

CLASSIFIERS = {
    "finetune": "ral_ray.classifiers.finetune.residual:by_recipe",
    "frozen": "ral_ray.classifiers.kernel.classifier:KernelClassifier",
}
