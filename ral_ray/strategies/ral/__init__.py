"""The agent of the 2023 paper: its state, its DQN, and how it steps through the pool."""
