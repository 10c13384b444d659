"""Defaults that the commands share with the Python API. Importing them costs nothing."""

TIMEOUT = 30.0
BUDGET = 5000
WINDOW = 10
BINS = 10
METRIC = "adapted"
DIMENSIONS = 96
SELF_TEST_SAMPLES = 3
DEADLINE = 300.0
