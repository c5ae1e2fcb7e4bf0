"""The rate-and-focus control loop that the fibre and the generic channels share."""
