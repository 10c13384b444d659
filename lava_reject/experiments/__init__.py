"""The demo, and published experiments."""
