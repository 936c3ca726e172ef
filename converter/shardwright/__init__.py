"""Turn 3D datasets into training shards, prove them right, and read them.

`__init__.pyi` lists the public names. Each is loaded on first use, so that importing costs next to nothing.
"""

import lazy_loader

from shardwright._version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
