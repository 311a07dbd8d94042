"""Texts without their labels, and the features that are computed once for each."""
