"""Labelling with people: the loop of `ral-plus`, with a record of their answers as its oracle."""
