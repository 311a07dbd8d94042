"""Multi-label classifiers behind one interface, with their threshold and metrics."""

CLASSIFIERS = {
    "finetune": "ral_ray.classifiers.finetune.classifier:FineTuner",
    "frozen": "ral_ray.classifiers.kernel.classifier:KernelClassifier",
}
# Raised by any change that alters a classifier's results, so that no run mixes the old with the new.
VERSIONS = {"finetune": 1, "frozen": 1}
