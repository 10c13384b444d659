"""A PyTorch model as it is. Importing `model` does not import torch."""
