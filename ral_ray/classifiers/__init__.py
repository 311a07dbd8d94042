"""Multi-label classifiers behind one interface, with their threshold and metrics."""

CLASSIFIERS = {
    "finetune": "ral_ray.classifiers.finetune:FineTuned",
    "frozen": "ral_ray.classifiers.frozen:Frozen",
}
