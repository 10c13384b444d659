"""Evidence from the nearest labelled samples."""
