"""Lava runs every file beside a Process to find its models, so each Process has a package."""
