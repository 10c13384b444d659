"""The published experiments that `reproduce` repeats."""
