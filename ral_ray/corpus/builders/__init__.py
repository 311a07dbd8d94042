"""Builds the study's corpora from their publishers' files. docs/corpora.md gives the steps."""

# Named and not imported, since each needs libraries that the others do not.
BUILDERS = {
    "arxiv": "ral_ray.corpus.builders.arxiv:build",
    "reuters": "ral_ray.corpus.builders.reuters:build",
    **{
        name: f"ral_ray.corpus.builders.simple:{name}"
        for name in ("banking77", "cooking", "eurlex10", "gnad", "goemotions", "hallmarks")
    },
}
