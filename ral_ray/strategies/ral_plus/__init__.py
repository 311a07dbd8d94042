"""The default strategy: variance reduction, weighted by a policy that was pretrained on simulations."""
