"""Exact numbers for the sandbox, whose interpreter has no `fractions`.

This source runs inside the sandbox, not here: `prelude` sends each program the definitions that
it needs. The interpreter ignores `__lt__` and `__format__`, so ordering and formatting are
functions, to which `rewrite` turns the program's comparisons and f-strings.
"""

import decimal
import math
from typing import Any


class Ratio:
    """A fraction in lowest terms. Arithmetic gives an int whenever the result is whole."""

    def __init__(self, numerator: int, denominator: int) -> None:
        self.numerator = numerator
        self.denominator = denominator

    def __add__(self, other: Any) -> Any:
        n, d = parts(other)
        return ratio(self.numerator * d + n * self.denominator, self.denominator * d)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        n, d = parts(other)
        return ratio(self.numerator * n, self.denominator * d)

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(divide(self, other))

    def __rfloordiv__(self, other: Any) -> Any:
        return math.floor(divide(other, self))

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __neg__(self) -> Any:
        return Ratio(-self.numerator, self.denominator)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return Ratio(abs(self.numerator), self.denominator)

    def __floor__(self) -> int:
        return self.numerator // self.denominator

    def __ceil__(self) -> int:
        return -(-self.numerator // self.denominator)

    def __int__(self) -> int:
        return self.__ceil__() if self.numerator < 0 else self.__floor__()

    def __float__(self) -> float:
        return self.numerator / self.denominator

    def __eq__(self, other: Any) -> bool:
        if type(other) is not Ratio:
            return type(other) is float and float(self) == other
        return self.numerator == other.numerator and self.denominator == other.denominator

    def __hash__(self) -> int:
        return hash((self.numerator, self.denominator))

    def __repr__(self) -> str:
        return expand(self.numerator, self.denominator, 30)

    def is_integer(self) -> bool:
        return False

    __radd__ = __add__
    __rmul__ = __mul__
    __trunc__ = __int__


def ratio(n: int, d: int) -> Any:
    if d == 0:
        raise ZeroDivisionError("division by zero")
    common = math.gcd(n, d) if d > 0 else -math.gcd(n, d)
    return n // common if d == common else Ratio(n // common, d // common)


def parts(x: Any) -> tuple[int, int]:
    if isinstance(x, int):
        return x, 1
    if type(x) is Ratio:
        return x.numerator, x.denominator
    if type(x) is float:
        return decimal.Decimal(repr(x)).as_integer_ratio()
    raise TypeError(f"expected a number, not {type(x).__name__}")


def divide(a: Any, b: Any = 1) -> Any:
    (n, d), (m, e) = parts(a), parts(b)
    return ratio(n * e, d * m)


def divide_with_rest(a: Any, b: Any) -> Any:
    return a // b, a % b


def power(base: Any, exponent: Any, modulus: Any = None) -> Any:
    if modulus is not None:
        return pow(base, exponent, modulus)
    (n, d), (times, degree) = parts(base), parts(exponent)
    if n < 0 and degree % 2 == 0:
        raise ValueError("a negative number has no real root of even degree")
    if degree > 100:
        return ratio(*parts(math.pow(float(base), float(exponent))))
    n, d = (n**times, d**times) if times >= 0 else (d**-times, n**-times)
    if degree == 1 or d == 0:
        return ratio(n, d)
    sign, n, d = (-1 if n * d < 0 else 1), abs(n), abs(d)
    top, bottom = whole_root(n, degree), whole_root(d, degree)
    if top**degree != n or bottom**degree != d:
        bottom = 10 ** (30 + max(0, d.bit_length() - n.bit_length()) // (3 * degree))
        top = whole_root(n * bottom**degree // d, degree)
    return ratio(sign * top, bottom)


def whole_root(n: int, degree: int) -> int:
    root = 1 << (n.bit_length() // degree + 1)
    while root**degree > n:
        root = ((degree - 1) * root + n // root ** (degree - 1)) // degree
    return root


def square_root(x: Any) -> Any:
    return power(x, Ratio(1, 2))


def cube_root(x: Any) -> Any:
    return power(x, Ratio(1, 3))


def rounded(number: Any, ndigits: Any = None) -> Any:
    unit = divide(1, 10**ndigits) if ndigits and ndigits > 0 else 10 ** -(ndigits or 0)
    n, d = parts(divide(number, unit))
    return (2 * abs(n) + d) // (2 * d) * (-1 if n < 0 else 1) * unit


def to_number(x: Any = 0) -> Any:
    if not isinstance(x, str):
        return divide(x)
    approximation = float(x)
    if "n" in x.lower():  # Infinity serves as the start of a search for the least or greatest.
        return approximation
    mantissa, _, exponent = x.strip().lower().replace("_", "").partition("e")
    whole, _, places = mantissa.partition(".")
    n, shift = to_int(whole + places), int(exponent or 0) - len(places)
    return n * 10**shift if shift >= 0 else ratio(n, 10**-shift)


def to_fraction(a: Any = 0, b: Any = 1) -> Any:
    if isinstance(a, str) and "/" in a:
        a, b = a.split("/")
    return divide(to_number(a), to_number(b))


def to_int(x: Any = 0, base: Any = None) -> int:
    if base is not None:
        return int(x, base)
    if isinstance(x, str) and len(x) > 4000 and x[-4001:].isdigit():
        return to_int(x[:-4000]) * 10**4000 + int(x[-4000:]) * (-1 if "-" in x else 1)
    return int(x)


def to_text(x: Any = "") -> str:
    if type(x) is not int or x.bit_length() < 14_000:
        return str(x)
    high, low = divmod(abs(x), 10**4000)
    return ("-" if x < 0 else "") + to_text(high) + str(low).zfill(4000)


def expand(n: int, d: int, significant: int) -> str:
    """Decimal digits: all of them if they end, as `values.to_json` prints them."""
    places = d.bit_length()
    if 10**places % d:
        magnitude = len(to_text(abs(n) * 10**places // d)) - places
        places = max(10, significant - magnitude)
    digits = to_text((2 * abs(n) * 10**places + d) // (2 * d)).zfill(places + 1)
    text = (digits[:-places] + "." + digits[-places:]).rstrip("0").rstrip(".")
    return "-" + text if n < 0 else text


def printable(x: Any, significant: int = 30) -> Any:
    if type(x) is not Ratio:
        return x
    decimal.getcontext().rounding = "ROUND_HALF_UP"
    return decimal.Decimal(expand(x.numerator, x.denominator, significant))


def formatted(x: Any, spec: str = "") -> str:
    if not spec:
        return to_text(x)
    if type(x) is int and spec[-1] in "fF%":
        x = Ratio(x, 1)
    return format(printable(x, 1000 if "." in spec else 30), spec)


def fill(template: Any, /, *args: Any, **kwargs: Any) -> str:
    named = {name: printable(x) for name, x in kwargs.items()}
    return template.format(*[printable(x) for x in args], **named)


def ranks(keys: Any) -> Any:
    """Stand-ins for `keys` that hold no fractions and are in the same order.

    Fractions with denominators up to d differ by at least 1/d², so flooring at that scale keeps
    them apart.
    """
    scale = largest_denominator(keys) ** 2
    return keys if scale == 1 else scaled(keys, scale)


def largest_denominator(x: Any) -> int:
    if isinstance(x, (list, tuple)):
        return max([largest_denominator(item) for item in x if type(item) is not int], default=1)
    return x.denominator if type(x).__name__ == "Ratio" else 1


def scaled(x: Any, scale: int) -> Any:
    if isinstance(x, (list, tuple)):
        return [scaled(item, scale) for item in x]
    if type(x).__name__ == "Ratio":
        return x.numerator * scale // x.denominator
    return x * scale if isinstance(x, (int, float)) else x


def compare(left: Any, test: Any, right: Any, *rest: Any) -> bool:
    """`a < b < c` arrives as `a, less, b, less, lambda: c`, to keep its short circuit."""
    pair = (left, right) if type(left) is int and type(right) is int else ranks((left, right))
    return test(*pair) and (not rest or compare(right, rest[0], rest[1](), *rest[2:]))


def in_order(items: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(items)
    keys = ranks([key(item) for item in items] if key else items)
    return [items[i] for i in sorted(range(len(items)), key=lambda i: keys[i], reverse=reverse)]


def sort(items: Any, key: Any = None, reverse: bool = False) -> None:
    items[:] = in_order(items, key, reverse)


def extreme(pick: Any, args: Any, key: Any = None, **default: Any) -> Any:
    items = list(args[0] if len(args) == 1 else args)
    if not items:
        return pick(items, **default)
    keys = ranks([key(item) for item in items] if key else items)
    return items[keys.index(pick(keys))]


def least(*args: Any, **options: Any) -> Any:
    return extreme(min, args, **options)


def greatest(*args: Any, **options: Any) -> Any:
    return extreme(max, args, **options)


def mean(items: Any) -> Any:
    items = list(items)
    return divide(sum(items), len(items))


def median(items: Any) -> Any:
    items = in_order(items)
    return divide(items[(len(items) - 1) // 2] + items[len(items) // 2], 2)


def approximate(member: Any) -> Any:
    """A constant or function of a module that knows only floats."""
    if type(member) is float:
        return to_number(repr(member))

    def inexact(x: Any) -> Any:
        if isinstance(x, list):
            return [inexact(item) for item in x]
        return float(x) if type(x) is Ratio else x

    def call(*args: Any, **kwargs: Any) -> Any:
        result = member(*inexact(list(args)), **{k: inexact(x) for k, x in kwargs.items()})
        # Dropping a float's last, noisy digits makes log(1000, 10) equal 3.
        return to_number(f"{result:.15g}") if type(result) is float else result

    return call
