"""The default strategy: a contextual bandit over variance reduction."""
