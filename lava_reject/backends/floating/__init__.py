"""The target `float`: an imported network in floating point."""
