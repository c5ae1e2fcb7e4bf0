"""What an episode is measured against: the oracle, which sees the future, and the causal reference."""
