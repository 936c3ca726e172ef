"""Random numbers that depend on nothing but the seed, the sample and what they are for."""

import functools

import numpy as np
import xxhash
from numpy.typing import NDArray


class SampleRng:
    """Random numbers that follow from the seed, a sample's id and a step.

    NumPy keeps the raw bits of PCG64 the same in every version, but not what `Generator` makes of them.
    """

    def __init__(self, seed: int, sample_id: str, purpose: str) -> None:
        name = f"{purpose} {int(seed)} {sample_id}".encode(errors="surrogatepass")
        self._bits = np.random.PCG64(xxhash.xxh3_128_intdigest(name))

    def generator(self) -> np.random.Generator:
        """For users' code, which wants all of NumPy's distributions."""
        return np.random.Generator(self._bits)

    def fractions(self, count: int) -> NDArray[np.float64]:
        """Numbers from 0 up to, but not including, 1."""
        return np.multiply((self._bits.random_raw(count) >> 11).view(np.int64), 2.0**-53, dtype=np.float64)

    def gaussians(self, count: int) -> NDArray[np.float32]:
        """Standard normal numbers, each one of 65,536 equally likely values."""
        raw = self._bits.random_raw(-(-count // 4)).astype("<u8", copy=False)
        return _normal_quantiles().take(raw.view("<u2")[:count])

    def permutation(self, count: int) -> NDArray[np.int64]:
        # The low bits hold the position, so no two keys tie and every way of sorting agrees.
        low = np.uint64((1 << count.bit_length()) - 1)
        keys = self._bits.random_raw(count) & ~low | np.arange(count, dtype=np.uint64)
        positions: NDArray[np.int64] = (np.sort(keys) & low).view(np.int64)
        return positions


@functools.cache
def _normal_quantiles() -> NDArray[np.float32]:
    """A table, because NumPy's logarithms and sines differ between processors in their last bits."""
    from statistics import NormalDist

    lower = np.fromiter(map(NormalDist().inv_cdf, ((np.arange(2**15) + 0.5) / 2**16).tolist()), "f4")
    return np.append(lower, -lower)
