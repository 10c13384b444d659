"""The Lava Processes. Using one imports Lava, which fixes `multiprocessing`'s start method."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
