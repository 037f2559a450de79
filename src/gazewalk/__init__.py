"""Fit, compare and simulate SceneWalk models of where and when people look at scenes."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
