"""Statistics, figures and tables from a run's results, and the page that shows them."""
