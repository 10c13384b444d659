"""Threads, clusters, progress bars and Numba's compilation."""
