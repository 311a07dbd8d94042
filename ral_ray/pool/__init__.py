"""The texts of a corpus, their cached features and their hidden gold labels."""
