"""The labelling page: a server, the process that keeps the model fitted, and what the browser runs."""
