"""A run's own files, which are the record of everything that it did."""
