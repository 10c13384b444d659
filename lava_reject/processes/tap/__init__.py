"""The tap that the self-test puts on each layer."""
