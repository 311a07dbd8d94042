"""Models that stand alone: writing them, loading them, and labelling files with them."""
