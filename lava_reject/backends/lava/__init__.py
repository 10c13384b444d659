"""Lava graphs as a backend, under a supervising process."""
