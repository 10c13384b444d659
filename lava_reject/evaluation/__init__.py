"""Measuring policies and scores: result types, cross-validation and attribution."""
