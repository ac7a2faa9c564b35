"""The little English that steering needs: what a text names, and what it is about."""

import re
from itertools import takewhile

NUMBER = re.compile(r"(?<![\w.:/-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/]|-\d)")
YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
# A key with a digit in it, such as B7, C-21 or 12A.
CODE = re.compile(r"(?<![\w-])(?:[A-Za-z]{1,8}[-_]?\d[\w-]*|\d+[A-Z]\w*)")
ASKS_AMOUNT = re.compile(r"\b(?:how (?:much|many|long|far)|costs?|price|pay|total)\b", re.I)
ASKS_COUNT = re.compile(r"\bhow many\b", re.I)
WANTS_EVERY = re.compile(
    r"\b(?:\w{3,}est|most|least|total|all|altogether|combined|which of)\b", re.I
)
REMAINDER = re.compile(r"\b(?:left|remain\w*|still|free|spare|unsold|empty)\b", re.I)
# A question whose answer is a name, a place, yes or no.
CHOOSES = re.compile(
    r"(?:^|[.,:] |\bme )(?:which|who|where)\b(?!.*\b(?:how|what)\b)"
    r"|(?:^|[.:] )(?:is|are|does|did|was)\b(?!.*\b(?:how|what)\b)",
    re.I,
)
RATE = re.compile(
    r"\b(?:per|an?|each|every) ([a-z]+)|\b(hourly|daily|nightly|weekly|monthly)\b", re.I
)
TOTAL = re.compile(
    r"\b(?:total|together|altogether|in all|combined|plus|sum|adds? up|between them|both)\b", re.I
)
_CAPITALISED = r"(?:(?:Dr|Mr|Mrs|Ms|St|Mt)\. )?[A-ZÀ-Þ][^\W\d_]*(?:-[^\W\d_]+)*(?![\w-])"
_NAME = re.compile(rf"(?<![\w-]){_CAPITALISED}(?: {_CAPITALISED})*")
_AFTER_NO_NAME = re.compile(r" (?:#?[A-Z]?\d|(?:the|me|an?|out) )")
_QUOTED = re.compile(r'["“]([^"“”\n]{1,60})["”]')
_ASKS_PRICE = re.compile(
    r"\bhow much (?:is|are|for)\b|\bhow much(?= (?:will|would) .{1,60} be\b)"
    r"|\bcomes? to\b(?= in |[?,])",
    re.I,
)
_ENDING = re.compile("(?:(?<!e)ed|ing)$")  # "feed" is no form of "fee"
_COUNTING = "two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: number for number, word in enumerate(_COUNTING.split(), 2)}
_DIGITS |= {"dozen": 12, "fifteen": 15, "twenty": 20, "thirty": 30}
SPELLED = re.compile(rf"(?<!the )\b(?:{'|'.join(_DIGITS)}|twice|double|half)\b(?! of the)", re.I)


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLER = _set(
    "a about across add after all also altogether among an and any are as at be been before"
    " between both but by can check compare could did do does during each either find for from get"
    " gets give given gives had has have he her his how i if in into is it its like list look m"
    " many me more most much my need no not of on one or our out over per please plus s search she"
    " should show so t tell than that the their them then there these they this those through to"
    " together two under up us user was we were what when where which who whom whose why will with"
    " would you your"
)
MONTHS = "January February March April May June July August September October November December"
_CALENDAR = _set(f"monday tuesday wednesday thursday friday saturday sunday {MONTHS.lower()}")
_WHEN = re.compile(
    rf"\b(?:{'|'.join(sorted(_CALENDAR))}|mon|tues?|wed|thu|thurs|fri|sat|sun|weekend|today|tonight"
    r"|tomorrow|yesterday|now|(?:this|next|last) \w+|\d+(?:st|nd|rd|th)|\d+[-/.]\d+[-/.]\d+|\d+/\d+"
    r"|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.? \d+|day \d+|christmas|easter)s?\b",
    re.I,
)
_GREATER = _set("more longer taller heavier deeper wider farther further dearer older faster later")
_LESSER = _set("less fewer shorter lighter cheaper younger newer slower earlier closer nearer")
_ANY_SIZE = {"higher": True, "larger": True, "bigger": True, "lower": False, "smaller": False}
_UNITS = _set("eur usd gbp jpy chf cny aud cad celsius fahrenheit")
_MEASURED_IN = {
    "age": _set("born founded built"),
    "distance length": _set("miles km kilometres kilometers"),
    "length": _set("seconds minutes pages"),
    "weight": _set("kg kilos grams tonnes"),
}
# People ask with one word for what a tool describes with another.
_SYNONYMS = {
    word: group.split()[0]
    for group in (
        "price cost fee pay paying paid worth charge charging fare rate bill billed owe spent",
        "price cheap cheaper cheapest expensive dearer value quote money rent",
        "weight weigh heavy heavier heaviest lighter lightest",
        "length long longer longest shorter shortest duration runtime",
        "height tall taller tallest",
        "depth deep deeper deepest",
        "width wide wider",
        "distance far farther further closer closest nearer nearest",
        "age old older oldest younger youngest newer newest",
        "speed fast faster slower",
        "quantity unit",
        "salary wage earn",
        "author wrote written writer",
        "phone telephone",
        "weather rain raining snow sunny forecast temperature warm warmer cold colder hot",
        "city town",
        "customer client",
        "maker manufacturer manufacture",
        "manager boss",
        "mile mileage",
        "own owner belong",
        "kg kilo kilogram",
        "day daily",
        "night nightly",
        "hour hourly",
        "week weekly",
        "month monthly",
    )
    for word in group.split()
}


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def stems(text: str) -> set[str]:
    """What a text is about, in a form that "supervises" and "supervisor" share."""
    text = _ASKS_PRICE.sub("price", text).replace("in charge", "")
    return {_stem(word) for word in words(text) if word not in FILLER and not word.isdigit()}


def label_stems(label: str) -> set[str]:
    """What a figure's label measures. A year of birth tells an age, and pages per hour a speed."""
    said = words(RATE.sub("", label))
    implied = [measure for measure, units in _MEASURED_IN.items() if units.intersection(said)]
    found = stems(label) | stems(" ".join(implied))
    is_speed = re.search(r"per (?:hour|minute|second)", label) and "pric" not in found
    return found | stems("speed" if is_speed else "")


def _stem(word: str) -> str:
    word = word.removesuffix("s") if len(word) > 3 else word
    forms = (word, _ENDING.sub("", word), _ENDING.sub("e", word))
    word = next((_SYNONYMS[form] for form in forms if form in _SYNONYMS), word)
    return re.sub(r"(?<=...)(?:ing|ed|er|or|e)$", "", word)[:6]


def mentions(text: str, name: str) -> bool:
    """Whether each word of the name is there, whatever its case or number."""
    found = set(map(singular, words(text)))
    return all(singular(word) in found for word in words(name))


def singular(phrase: str) -> str:
    return re.sub(r"(?:(?<=x)|(?<=ss|sh)|(?<=[tnr]ch)|(?<=[aeo]ach))es$|(?<!s)s$", "", phrase)


def untitled(name: str) -> str:
    """Records seldom have the "Mrs" of "Mrs Holt"."""
    return re.sub(r"^(?:Mr|Mrs|Ms|Miss|Mx|Dr)\.? ", "", name)


def names(text: str, *, certain: bool = False) -> list[str]:
    """Names, codes and quotations. A word that opens a sentence is not certain to be a name."""
    found = [*_QUOTED.findall(text), *CODE.findall(text)]
    for match in _NAME.finditer(text):
        parts = match[0].split()
        opens_sentence = text[: match.start()].rstrip(' "')[-1:] in ("", *".?!\n")
        is_title = parts[0] == "The" and not opens_sentence
        # "Order" in "Order 5048 was placed" is a label, and "Name" in "Name the…" a verb.
        is_possessive = text.startswith(("'s", "’s"), match.end()) and parts != ["Let"]
        is_doubtful = (certain and not is_possessive) or _AFTER_NO_NAME.match(text, match.end())
        if (parts[0].casefold() in FILLER and not is_title) or (
            is_doubtful and opens_sentence and len(parts) == 1
        ):
            parts = parts[1:]
        name = " ".join(parts)
        if len(name) > 1 and name.casefold() not in _CALENDAR | _UNITS:
            found.append(name)
    return list(dict.fromkeys(found))


def names_a_day(text: str) -> bool:
    return bool(_WHEN.search(text))


def with_nouns(name: str, text: str) -> list[str]:
    """A name alone and with the words after it: "Orion", "Orion desk", "Orion desk lamp"."""
    following = re.search(rf"{re.escape(name)}((?: [a-z]+){{1,2}})\b", text)
    forms = [name]
    for word in following[1].split() if following and not CODE.fullmatch(name) else ():
        if word in FILLER:
            break
        forms.append(f"{forms[-1]} {word}")
    return forms


def things(sentence: str) -> list[str]:
    """What a sentence names in lower case, as the mint of "It holds 4 boxes of mint"."""
    text = re.sub(r"^\w+ #?\d+", "", sentence)  # an id counts nothing
    phrases = re.findall(r"(?=\b(?:of|an?|the|for|\d+) (?!\w+ of )([a-z][a-z -]{0,60}))", text)
    found = [list(takewhile(stems, phrase.split()))[:3] for phrase in phrases]
    return [" ".join(each) for each in found if each]


def clauses(line: str) -> list[str]:
    return re.split(r"(?<!\b[A-Z][a-z])\. |[,;] | \| |(?<=\d) and |\): ", line)


def as_digits(number: str) -> str:
    return str(_DIGITS.get(number.casefold(), number.replace(",", "")))


def compares(question: str) -> bool:
    has_word = re.search(r"\b(?:more|less|most|least|\w{2,}(?:er|est))\b", question)
    return bool(has_word and (" or " in question or CHOOSES.search(question)))


def comparative(question: str) -> tuple[str, bool]:
    """The one word that compares, if there is just one, and whether it asks for the greater."""
    known = {**dict.fromkeys(_GREATER, True), **dict.fromkeys(_LESSER, False), **_ANY_SIZE}
    plain = {"most": "more", "least": "less"}
    forms = (plain.get(word) or re.sub("est$", "er", word) for word in words(question))
    found = [word for word in forms if word in known]
    if found in (["more"], ["less"]) and "expensive" in words(question):
        return "dearer", known[found[0]]
    return (found[0], known[found[0]]) if len(found) == 1 else ("", False)


def measures(label: str, comparative: str) -> bool:
    """Whether the label is of the quantity that the word compares, as "weight" for "heavier"."""
    return comparative not in _SYNONYMS or bool(stems(comparative) & label_stems(label))
