"""Parse and evaluate arithmetic. Every refusal is a ValueError that a model can act on."""

import math
import re
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction

MAX_CHARACTERS = 2000
MAX_DIGITS = 1000
_MAX_EXACT_BITS = 20_000
_MAX_EXPONENT = 10**30  # Beyond it, rounding the base would change the result.
_SHOWN_DIGITS = 15
_WORKING_DIGITS = 60
_TOO_LARGE = f"The result is out of range: it needs over {MAX_DIGITS} digits. Use smaller numbers."
_HINT = "Use only numbers and + - * / ^ ( ), with no words or units, such as (12.5 + 3) * 4."

_SYMBOLS = str.maketrans(
    {"×": "*", "·": "*", "⋅": "*", "÷": "/", "⁄": "/", "−": "-", "–": "-", "π": " pi "}
    | {"[": "(", "]": ")", "`": ""}
    | dict.fromkeys("$€£¥₹₩", "")
)
_SYNONYMS = {"**": "^", "x": "*", "times": "*", "plus": "+", "minus": "-", "percent": "%"}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|log10|log2|[^\W\d]+|\*\*|//|\S")
_GROUPED_NUMBER = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:[, _']\d{3})+(?!\d)")
_CONSTANTS = {"pi": math.pi, "e": math.e}


def _decimal(value: Fraction, digits: int = _WORKING_DIGITS) -> Decimal:
    return Context(prec=digits).divide(value.numerator, value.denominator)


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Round halves away from zero, as on an invoice."""
    if places.denominator != 1 or abs(places) > MAX_DIGITS:
        raise ValueError
    scale = Fraction(10) ** int(places)
    rounded = math.floor(abs(value) * scale + Fraction(1, 2)) / scale
    return rounded if value >= 0 else -rounded


def _factorial(value: Fraction) -> int:
    if value.denominator != 1 or value > MAX_DIGITS:
        raise ValueError
    return math.factorial(int(value))


_EXACT: dict[str, Callable[..., Fraction | int]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "round": _round,
    "factorial": _factorial,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values),
    "mean": lambda *values: Fraction(sum(values), len(values)),
}
_APPROXIMATE: dict[str, Callable[..., float]] = {
    "ln": math.log,
    # Rounded so that sin(pi) is 0, not the error in the last digit of pi.
    "sin": lambda angle: round(math.sin(angle), 15),
    "cos": lambda angle: round(math.cos(angle), 15),
    "tan": lambda angle: math.sin(angle) / round(math.cos(angle), 15),
} | {
    name: getattr(math, name)
    for name in ("exp", "log", "log10", "log2", "asin", "acos", "atan", "radians", "degrees")
}
_FUNCTIONS = {*_EXACT, *_APPROXIMATE, "sqrt", "pow"}
_TAKES_A_LIST = re.compile(r"\b(?:min|max|sum|mean|pow|round|log)\s*\([^()]*$")


def calculate(expression: str) -> str:
    """Return the value of `expression`: exact where it can be written, else to 15 digits."""
    if len(expression) > MAX_CHARACTERS:
        raise ValueError(f"The expression is over {MAX_CHARACTERS} characters. Split it up.")
    parser = _Parser(_tokens(expression))
    try:
        value = parser.parse()
    except RecursionError:
        raise ValueError("The expression is nested too deeply. Split it up.") from None
    if parser.exact:
        digits = _decimal(value, 2 * MAX_DIGITS)
        if value.denominator == 1 or (digits == value and len(digits.as_tuple().digits) <= 40):
            return f"{digits:f}"
    # A large amount keeps its cents.
    shown = _SHOWN_DIGITS + (10 if parser.exact and abs(value) > 10**12 else 0)
    rounded = _decimal(value, shown).normalize(Context(prec=shown))
    return f"{rounded:f}" if -10 < rounded.adjusted() < shown else f"{rounded:e}"


def _tokens(expression: str) -> list[str]:
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^(\g<0>)", expression)
    text = re.sub("(\\d*)\\s*([¼-¾⅐-⅞])", r"(0\1+\2)", text)
    text = re.sub(r"\(\s*\[([^][]*)\]\s*\)", r"(\1)", text)  # sum([1, 2])
    text = unicodedata.normalize("NFKC", text).lower().translate(_SYMBOLS)
    text = text.replace("math.", "").replace("divided by", "/").strip("\"' \t\r\n").rstrip("=? ")

    def ungroup(number: re.Match[str]) -> str:
        # In max(100,200) the comma parts arguments; in max(1,200, 900) the spaced one does.
        call = _TAKES_A_LIST.search(text, 0, number.start())
        if call and ", " not in call[0] + text[number.start() :].partition(")")[0]:
            return number[0]
        return re.sub(r"\D", "", number[0])

    tokens = _TOKEN.findall(_GROUPED_NUMBER.sub(ungroup, text))
    return [_SYNONYMS.get(token, token) for token in tokens]


def _is_number(token: str) -> bool:
    return token.lstrip(".")[:1].isdecimal()


class _Parser:
    """Recursive descent, one method for each level of precedence."""

    def __init__(self, tokens: list[str]) -> None:
        self.exact = True
        self._tokens = tokens
        self._position = 0

    def parse(self) -> Fraction:
        value = self._sum()
        if self._peek():
            raise self._unexpected()
        return value

    def _peek(self, offset: int = 0) -> str:
        position = self._position + offset
        return self._tokens[position] if position < len(self._tokens) else ""

    def _take(self, *wanted: str) -> str:
        token = self._peek()
        if token not in wanted:
            return ""
        self._position += 1
        return token

    def _unexpected(self) -> ValueError:
        token = self._peek()
        if token == ",":
            return ValueError("Cannot read the comma. Write decimals with a point, such as 1.5.")
        problem = f"Cannot read {token[:30]!r}." if token else "The expression is incomplete."
        return ValueError(f"{problem} {_HINT}")

    def _sum(self) -> Fraction:
        total = self._product()
        is_percentage = self._peek(-1) == "%"
        while sign := self._take("+", "-"):
            start = self._position
            term = self._product()
            # As on a desk calculator, 200 + 10% is 220, while 10% + 5% is 15%.
            if self._tokens[start + 1 : self._position] == ["%"] and not is_percentage:
                term *= total
            total = self._bounded(total + term if sign == "+" else total - term)
        return total

    def _product(self) -> Fraction:
        value = self._signed()
        while True:
            if self._take("*", "of") or self._peek() in {"(", "√", *_CONSTANTS, *_FUNCTIONS}:
                value *= self._signed()
            elif self._peek(-1) == "%" and self._take("off"):
                value = (1 - value) * self._signed()
            elif self._take("/"):
                value /= self._signed()
            elif self._take("//"):
                value = Fraction(value // self._signed())
            elif self._take("%", "mod"):
                value %= self._signed()
            else:
                return value
            value = self._bounded(value)

    def _signed(self) -> Fraction:
        if sign := self._take("+", "-"):
            return self._signed() if sign == "+" else -self._signed()
        base = self._suffixed()
        return self._power(base, self._signed()) if self._take("^") else base

    def _suffixed(self) -> Fraction:
        value = self._atom()
        if scale := self._take(*_SCALES):
            value *= _SCALES[scale]
        if self._take("!"):
            value = self._call("factorial", [value])
        if self._take("°"):
            value = self._call("radians", [value])
        is_remainder = _is_number(self._peek(1)) or self._peek(1) == "("
        if not is_remainder and self._take("%"):
            value /= 100
        return self._bounded(value)

    def _atom(self) -> Fraction:
        if _is_number(self._peek()):
            number = self._take(self._peek())
            if abs(int(number.partition("e")[2] or 0)) > MAX_DIGITS:
                raise ValueError(_TOO_LARGE)
            return Fraction(number)
        if constant := self._take(*_CONSTANTS):
            self.exact = False
            return Fraction(_CONSTANTS[constant])
        if self._take("√"):
            return self._call("sqrt", [self._atom()])
        function = self._take(*_FUNCTIONS)
        if not self._take("("):
            raise self._unexpected()
        values = [self._sum()]
        while function and self._take(","):
            values.append(self._sum())
        if not self._take(")"):
            raise self._unexpected()
        return self._call(function, values) if function else values[0]

    def _call(self, name: str, values: list[Fraction]) -> Fraction:
        if name == "sqrt" and len(values) == 1:
            return self._power(values[0], Fraction(1, 2))
        if name == "pow" and len(values) == 2:
            return self._power(*values)
        try:
            if name in _EXACT:
                return Fraction(_EXACT[name](*values))
            self.exact = False
            return Fraction(_APPROXIMATE[name](*values))
        except (KeyError, TypeError):
            raise ValueError(f"{name} does not take {len(values)} arguments.") from None
        except (ValueError, ArithmeticError):
            raise ValueError(f"{name} is undefined or too large here. Check its input.") from None

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if base == 0:
            return Fraction(0) ** ((exponent > 0) - (exponent < 0))
        if base < 0 and exponent.denominator % 2 == 0:
            raise ValueError("A negative number has no real root. Check the signs.")
        context = Context(prec=_WORKING_DIGITS)
        size, times = _decimal(abs(base)), _decimal(exponent)
        # Sized up before any work is done, so that 9^9^9^9 is refused at once.
        digits = abs(context.multiply(context.log10(size), times))
        if digits > MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
            raise ValueError(_TOO_LARGE)
        if exponent.denominator == 1 and _bits(base) * abs(exponent) <= _MAX_EXACT_BITS:
            return base ** int(exponent)
        self.exact = False
        sign = -1 if base < 0 and exponent.numerator % 2 else 1
        # Dropping the last digits makes 27^(1/3) exactly 3.
        return sign * Fraction(Context(prec=_WORKING_DIGITS - 10).plus(context.power(size, times)))

    def _bounded(self, value: Fraction) -> Fraction:
        if value and abs(_decimal(value).adjusted()) >= MAX_DIGITS:
            raise ValueError(_TOO_LARGE)
        if _bits(value) <= _MAX_EXACT_BITS:
            return value
        self.exact = False
        return Fraction(_decimal(value))


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
