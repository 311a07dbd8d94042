"""Classifiers that train the encoder."""
