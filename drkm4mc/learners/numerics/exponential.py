"""HAND-TUNED ARITHMETIC: exp for compiled loops, since the C library's cannot be vectorised.

It writes exp(x) = 2^k exp(r), |r| <= log(2)/2, and sums the series of exp(r) to the precision of the type. Numba's
cache does not notice a change here: delete the `__pycache__` folders after one.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

# No reassociation: a value must not depend on where in a block its row stands.
FAST_MATH = {"contract", "nnan", "nsz"}


@intrinsic
def _float_from_bits(_: Any, bits: Any) -> Any:
    result = types.float32 if bits.bitwidth == 32 else types.float64

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(bits), generate


@njit(inline="always", fastmath=FAST_MATH)
def exp32(x: np.float32) -> np.float32:
    single = np.float32
    x = max(x, single(-50.0))  # keeps later products clear of slow subnormal numbers
    k = np.floor(x * single(1.4426950408889634) + single(0.5))
    r = x - k * single(0.693359375) + k * single(2.12194440e-4)
    tail = single(1 / 24) + r * (single(1 / 120) + r * single(1 / 720))
    series = single(1) + r * (single(1) + r * (single(1 / 2) + r * (single(1 / 6) + r * tail)))
    return series * _float_from_bits(np.int32((np.int32(k) + np.int32(127)) << np.int32(23)))


@njit(inline="always", fastmath=FAST_MATH)
def exp64(x: float) -> float:
    z = max(x, -700.0)
    k = np.floor(z * 1.4426950408889634 + 0.5)
    r = z - k * 0.693147180369123816490 - k * 1.90821492927058770002e-10
    s = r * r
    even = 1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600)))
    odd = 1 / 5040 + s * (1 / 362880 + s * (1 / 39916800))
    series = 1 + (r + s * ((1 / 2 + s * (1 / 24 + s * even)) + r * (1 / 6 + s * (1 / 120 + s * odd))))
    value = series * _float_from_bits((np.int64(np.int32(k)) + 1023) << 52)
    return value if x > -700.0 else 0.0
