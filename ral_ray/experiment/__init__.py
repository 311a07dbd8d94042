"""Sweeps as plain Python: their config, their trials, and the files that record them."""
