"""One module per format. Each is registered in `ral_ray.corpus.formats`."""
