"""Deep reinforcement learning, by Stable-Baselines3."""
