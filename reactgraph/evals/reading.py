"""Read an answer as words or as numbers, in any script."""

import unicodedata
from decimal import Decimal

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}]--{_UNSPACED}]"
# After a letter or a digit it is a hyphen, as in B-52, or a subtraction.
_MINUS = rf"(?<!{_LETTER}|[\d)-])-"
_MARK = r"[[\p{P}\p{Cf}]--[,;/]]"
# O'Neill, U.S., well-known and B-52 are one word each.
_JOINER = regex.compile(
    rf"(?<={_LETTER}){_MARK}(?:{_MARK}*+(?={_LETTER})|(?=\d))|(?<=\d){_MARK}(?={_LETTER})",
    regex.VERSION1,
)
_WORD = regex.compile(
    rf"""(?:{_MINUS}(?=\p{{Sc}}?\.?\d))
    | (?:(?<![\w.])\.(?=\d))?(?:{_LETTER}|\d|(?<=\d)[.:/](?=\d))++    # and so are 3.5 and 3/4
    | [{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*        # with no spaces, a character is a word
    | (?<=\b[a-z])(?:\#|-(?!\w))                     # C# is not C, nor is A- an A
    | [[\p{{Sm}}\p{{So}}\p{{Sc}}%^]--[~≈|°®]]
    """,
    regex.VERBOSE | regex.VERSION1,
)
_UNIT = regex.compile(r"[\p{Sc}%]")
_GROUPED = r"[1-9]\d{0,2}(?:,\d{2}(?=,\d))*(?:,\d{3})+"  # 1,200,000 or 12,00,000
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8, "億": 8}
_NUMBER = regex.compile(
    rf"""(?:(?P<minus>{_MINUS})\p{{Sc}}?)?(?<![\d^]|\^-)
    (?: (?:(?P<whole>\d+)[ ])?(?P<over>\d+(?:\.\d+)?)/(?P<under>\d+(?:\.\d+)?)
      | (?P<grouped>(?:{_GROUPED}|[1-9]\d{{0,2}}(?:[ '’]\d{{3}})+)(?!\d)(?:\.\d+)?)
      | (?P<plain>\d+(?:[.,]\d+)?|(?<![a-z.])\.\d+)
    )
    (?: (?:e|[ ]?[x×*][ ]?10\^)(?P<exponent>[-+]?\d{{1,3}})(?!\d)
      | \^(?P<power>-?\d{{1,3}})(?!\d)
    )?
    (?P<more>(?:[.,:/^]\d+)*)                        # a date, a time or a version
    (?:[ ]?(?P<scale>{"|".join(_SCALES)})(?![a-z]))?
    """,
    regex.VERBOSE | regex.VERSION1,
)


def words(text: str) -> list[str]:
    """Without case, punctuation and articles. Signs and the marks inside a number stay."""
    text = regex.sub(rf"(?<![\d.,]){_GROUPED}(?!\d)", _without_commas, _fold(text))
    # "A" is an article only where it opens a phrase: not in "A", "A, B" or "vitamin A".
    text = regex.sub(r"\b(?:the|an)\s+(?=\W{0,3}\w)|^\W*a\s+(?=\W{0,3}\w\w)", " ", text)
    return _WORD.findall(_JOINER.sub("", text)) or text.split()  # the answer may be "?" itself


def comparable(answer: str, expected: str) -> tuple[list[str], list[str]]:
    """The words of both. "$5" is "5" but not "€5", so units count only if both have some."""
    given, wanted = words(answer), words(expected)
    bare = [[word for word in each if not _UNIT.fullmatch(word)] for each in (given, wanted)]
    if all(bare) and (bare[0] == given or bare[1] == wanted):
        return bare[0], bare[1]
    return given, wanted


def numbers(text: str) -> list[Decimal | None]:
    """Each number whole, such as 1½ or 2×10^3. None stands for a date, a time and the like."""
    text = regex.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r" \1/\2", _fold(text, subscripts=False))
    text = regex.sub(r"\^\{(-?\d+)\}", r"^\1", text.replace("{,}", ",").replace("\\times", "×"))
    return [_value(match) for match in _NUMBER.finditer(regex.sub("(?<=-) (?=\\d+/)", "", text))]


def _fold(text: str, *, subscripts: bool = True) -> str:
    # NFKC alone would make 11/2 of 1½, 102 of 10², and a thousands mark of a Chinese comma.
    text = regex.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])|(?<=[，：])", " ", text)
    text = regex.sub(r"(?<=\d)(?=[⁻²³¹⁰⁴-⁹])", "^", text)
    if not subscripts:  # m² and CO₂ hold no number
        text = regex.sub(r"(?<=\p{L})[⁻²³¹⁰⁴-⁹₀-₉]+", "", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.translate({0x2044: "/", 0x2212: "-", 0x2013: "-", 0x2BC: "'", 0xFE0F: None})


def _without_commas(match: regex.Match[str]) -> str:
    return match[0].replace(",", "")


def _value(match: regex.Match[str]) -> Decimal | None:
    if match["more"]:
        return None
    try:
        if match["under"]:
            value = Decimal(match["whole"] or 0) + Decimal(match["over"]) / Decimal(match["under"])
        elif match["grouped"]:
            value = Decimal(regex.sub("[, '’]", "", match["grouped"]))
        else:
            value = Decimal(match["plain"].replace(",", "."))
        value **= int(match["power"] or 1)
        value = value.scaleb(int(match["exponent"] or 0) + _SCALES.get(match["scale"], 0))
    except ArithmeticError:
        return None
    return -value if match["minus"] else value
