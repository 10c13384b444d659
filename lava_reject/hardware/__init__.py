"""Targets, and whether a network fits one."""
