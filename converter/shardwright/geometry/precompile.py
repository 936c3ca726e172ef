"""`python -m shardwright.geometry.precompile` compiles now what the first run would have to."""

from shardwright.geometry import native


def precompile() -> None:
    for module in native.MODULES:
        native.load(module)


if __name__ == "__main__":
    precompile()
