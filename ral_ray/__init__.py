"""Reinforced active learning for multi-label specialist text."""
