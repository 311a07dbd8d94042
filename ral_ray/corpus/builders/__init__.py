"""Builds the study's corpora from their publishers' files. docs/corpora.md gives the steps."""

# Named and not imported, since each needs libraries that the others do not.
BUILDERS = {
    "arxiv": "ral_ray.corpus.builders.arxiv",
    "cooking": "ral_ray.corpus.builders.cooking",
    "goemotions": "ral_ray.corpus.builders.goemotions",
    "reuters": "ral_ray.corpus.builders.reuters",
}
