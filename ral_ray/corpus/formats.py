"""The registry of readers. It names them without importing them, so that configs load quickly."""

# Recognition tries these in order: formats with a folder layout of their own first, the general table last.
READERS = {
    "huggingface": "ral_ray.corpus.readers.hugging_face:HuggingFaceReader",
    "hpo": "ral_ray.corpus.readers.hpo:HpoReader",
    "hpo-systems": "ral_ray.corpus.readers.hpo:HpoSystemsReader",
    "yelp": "ral_ray.corpus.readers.yelp:YelpReader",
    "patents": "ral_ray.corpus.readers.patents:PatentsReader",
    "rcv1": "ral_ray.corpus.readers.rcv1:Rcv1Reader",
    "nyt": "ral_ray.corpus.readers.nyt:NytReader",
    "folders": "ral_ray.corpus.readers.folders:FoldersReader",
    "eurlex57k": "ral_ray.corpus.readers.eurlex:EurlexReader",
    "arxiv": "ral_ray.corpus.readers.arxiv:ArxivReader",
    "toxic": "ral_ray.corpus.readers.toxic:ToxicReader",
    "agnews": "ral_ray.corpus.readers.agnews:AgNewsReader",
    "fasttext": "ral_ray.corpus.readers.fasttext:FastTextReader",
    "lines": "ral_ray.corpus.readers.fasttext:LinesReader",
    "table": "ral_ray.corpus.readers.table:TableReader",
}
