"""Prediction models for tables with missing covariates, after Liu & Goldberg (2023).

The public names are in `__init__.pyi`. Each is imported when it is first used, so that the command starts at once.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
