"""Mirrors sweeps and campaigns in MLflow."""
