"""The agent of the 2023 paper: its state, its DQN and the policy that steps it through the pool."""
