"""The sink for decisions."""
