"""exp, log, sin and cos without branches or calls, so that a loop over rows vectorises.

Numba calls the C library once a row, which would be most of the cost of a fit. These are
range reductions and Taylor series, good to a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from snip_jax.kernels import scalar

# Adding this rounds a double to a whole number, which is then in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Each constant as a sum of doubles, largest first.
_LN2 = (math.log(2), 2.3190468138462996e-17)
_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)
# Past this, neighbouring doubles are a tenth of a radian apart and a sine means nothing.
_LARGEST_ANGLE = 2.0**49

_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(14))
_ARTANH_SERIES = tuple(1 / (2 * n + 1) for n in range(11))
_SIN_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(9))
_COS_SERIES = tuple((-1) ** n / math.factorial(2 * n) for n in range(9))
_TANH_SERIES = (1.0, -1 / 3, 2 / 15, -17 / 315, 62 / 2835)


@intrinsic
def _bits(_: Any, x: Any) -> Any:
    return types.int64(types.float64), lambda _, b, __, args: b.bitcast(args[0], ir.IntType(64))


@intrinsic
def _double(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, b, __, args: b.bitcast(args[0], ir.DoubleType())


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(a, b, c), lambda _, builder, __, args: builder.fma(*args)


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    def horner(_: Any, builder: Any, __: Any, args: Any) -> Any:
        *lower, total = cgutils.unpack_tuple(builder, args[1])
        for coefficient in reversed(lower):
            total = builder.fadd(builder.fmul(total, args[0]), coefficient)
        return total

    return types.float64(x, coefficients), horner


@scalar
def exp(x: float) -> float:
    """e to the power x."""
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    rounded = x * (1 / _LN2[0]) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = _fma(-twos, _LN2[1], _fma(-twos, _LN2[0], x))
    # The power of two is applied in halves, so that the ends of the range come out right.
    power = _bits(rounded) - _ROUNDER_BITS
    half = power >> 1
    mantissa = _polynomial(rest, _EXP_SERIES)
    return mantissa * _double((half + 1023) << 52) * _double((power - half + 1023) << 52)


@scalar
def log(x: float) -> float:
    """The natural logarithm: minus infinity at zero, NaN below."""
    tiny = x < 1e-300
    bits = _bits(x * 2.0**100 if tiny else x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _double(bits - (power << 52))
    twos = _double(power + _ROUNDER_BITS) - (_ROUNDER + 100.0 if tiny else _ROUNDER)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = twos * _LN2[0] + 2.0 * ratio * _polynomial(ratio * ratio, _ARTANH_SERIES)
    value = value if x < math.inf else x
    value = -math.inf if x == 0.0 else value
    return math.nan if x < 0.0 else value


@scalar
def sin_cos(x: float) -> tuple[float, float]:
    """The sine and the cosine, which share their range reduction."""
    x = x if abs(x) < _LARGEST_ANGLE else math.nan
    rounded = x * (2 / math.pi) + _ROUNDER
    turns = _ROUNDER - rounded
    rest = _fma(turns, _HALF_PI[2], _fma(turns, _HALF_PI[1], _fma(turns, _HALF_PI[0], x)))
    sine = rest * _polynomial(rest * rest, _SIN_SERIES)
    cosine = _polynomial(rest * rest, _COS_SERIES)
    quadrant = _bits(rounded)
    if quadrant & 1:
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quadrant & 2 else (sine, cosine)


@scalar
def tanh(x: float) -> float:
    """The hyperbolic tangent; a series near zero, where the quotient cancels."""
    decay = exp(-2.0 * abs(x))
    far = math.copysign((1.0 - decay) / (1.0 + decay), x)
    return x * _polynomial(x * x, _TANH_SERIES) if abs(x) < 0.03 else far
