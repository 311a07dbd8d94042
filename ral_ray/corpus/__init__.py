"""Reads datasets and turns them into a pool, a validation set and a test set."""
