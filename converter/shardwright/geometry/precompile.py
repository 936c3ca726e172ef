"""`python -m shardwright.geometry.precompile` compiles now what the first runs would have to."""

from pathlib import Path

from shardwright.geometry import native


def kernel_names() -> list[str]:
    """The modules of `kernels/` that can be run. The others hold what those share."""
    files = sorted(Path(__file__).with_name("kernels").glob("*.py"))
    return [file.stem for file in files if b"\ndef main(" in file.read_bytes()]


if __name__ == "__main__":
    for name in kernel_names():
        native.load(name)
