"""Pretraining the policy of `ral-plus`: simulated tasks, and the agent that learns from them."""
