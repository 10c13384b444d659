"""Checks on what users pass in: arrays, fractions and choices, with their defaults."""
