"""The registry of readers. It names them without importing them, so that configs load quickly."""

# Recognition tries these in order, so the general table reader comes last.
READERS = {
    "hpo": "ral_ray.corpus.readers.hpo:HpoReader",
    "table": "ral_ray.corpus.readers.table:TableReader",
}
