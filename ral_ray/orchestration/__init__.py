"""Everything that touches Ray or MLflow."""
