"""Amounts, times, codes and addresses, which must match exactly however they are written."""

import calendar
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache

ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(f"{ONES} seventeen eighteen nineteen".split())} | {
    word: value * 10 for value, word in enumerate(TENS.split(), 2)
}
CURRENCIES = ("$", "€", "£")
SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9, "bn": 10**9}
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800, "month": 2628000, "year": 31536000}
MEASURES = ("%", "am", "pm", "kg", "lb", "km", "mile", "cm", "mm", "mg", "ml", "mb", "gb", "tb")
UNITS = {unit: unit for unit in (*SECONDS, *CURRENCIES, *MEASURES)}
UNITS |= {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "gbp": "£", "percent": "%"}
UNITS |= {"min": "minute", "hr": "hour", "kilo": "kg", "kilogram": "kg"}
IDIOMS = {f"{'an' if unit == 'hour' else 'a'} {unit}": f"1 {unit}" for unit in SECONDS} | {
    "half an hour": "30 minutes",
    "half": "50%",
    "a quarter": "25%",
    "fortnight": "14 days",
    "dozen": "12",
    **dict.fromkeys(("both", "pair", "couple", "twice", "twins", "round trip"), "2"),
    **dict.fromkeys(("yearly", "annual", "annually", "per year", "per annum"), "12 months"),
    "midnight": "12 am",
    "free": "$0; €0; £0",
    "full refund": "100%",
    "around the clock": "24/7",
}
IDIOM = re.compile(rf"\b(?:{'|'.join(IDIOMS)})\b")
ANY_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
ADDRESS = re.compile(r"https?://[^\s<>()\"]*[\w/]|(?<![\w.+-])(?:[\w.+-]+@)?(?:[\w-]{2,}\.)+[a-z]{2,}\b(?:/[\w/-]*)?")
CLOCK = re.compile(r"(1?\d|2[0-3])?(?:[.:]([0-5]\d))?")
CALENDAR_SLACK = Decimal("0.015")  # 30 days are a month, and 52 weeks a year
SPELLED = re.compile(rf"\b(?:({TENS.replace(' ', '|')})[- ](?=\w))?({'|'.join(NUMBER_WORDS)})\b")
AMOUNT = re.compile(
    rf"""(?P<currency>[$€£])?\ ?(?P<number>\d{{1,18}}(?:[.:]\d{{1,9}})?)(?:\ ?(?P<scale>{"|".join(SCALES)})\b)?
    (?=(?:\ ?(?:-|–|to|and|or)\ ?\d+(?!\d*\ ?[ap]m))?[ -]?(?:(?P<working>business\ |working\ )|calendar\ )?
       (?P<unit>{ANY_UNIT})s?(?![a-z])|)
    (?=(?:\ [a-z]+)??(?:\ (?:each\ per|per|an?|each|every)\ |/)(?:(?:extra|additional|further)\ )?(?P<per>[a-z]+)
       (?:(?:,?\ (?:per|an?|each)\ |/)(?P<also>[a-z]+))?|)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Figure:
    value: Decimal | str
    unit: str = ""
    rates: tuple[str, ...] = field(default=(), compare=False)  # "user" and "month", for $8 per user per month
    working: bool = field(default=False, compare=False)  # working days
    margin: Decimal = field(default=Decimal(0), compare=False)  # "1.2 million" may have been rounded
    exact: bool = field(default=True, compare=False)  # not so for a count in words: "two ways", "one day"

    @property
    def clock(self) -> int | None:
        """Minutes past twelve, where it can be a time of day. "7.30" can."""
        if not (time := CLOCK.fullmatch(str(self.value))) or self.unit not in ("am", "pm", "" if time[2] else "am"):
            return None
        return int(time[1] or 0) % 12 * 60 + int(time[2] or 0)

    def in_unit(self, unit: str) -> Decimal | None:
        if isinstance(self.value, str):
            return None
        if self.unit in SECONDS and unit in SECONDS:
            return self.value * SECONDS[self.unit] / SECONDS[unit]
        return self.value if self.unit == unit else None

    def matches(self, other: "Figure") -> bool:
        if self.unit != other.unit and (own := self.in_unit(other.unit)) and isinstance(other.value, Decimal):
            return abs(own - other.value) <= CALENDAR_SLACK * own
        if self.unit and other.unit and self.unit != other.unit:
            return False
        if isinstance(self.value, str) or isinstance(other.value, str):
            return self.value == other.value or (self.clock is not None and self.clock == other.clock)
        return abs(self.value - other.value) <= self.margin

    def among(self, others: Iterable["Figure"]) -> bool:
        return any(map(self.matches, others))

    def __str__(self) -> str:
        return f"{self.unit}{self.value}" if self.unit in CURRENCIES else f"{self.value} {self.unit}".strip()


@lru_cache(4096)
def figures(text: str) -> tuple[Figure, ...]:
    found = [Figure(re.sub(r"^(https?://)?(www\.)?|/$", "", each.lower())) for each in ADDRESS.findall(text)]
    written = re.findall(r"\d+(?:[.:]\d+)?", text.replace(",", ""))
    for match in AMOUNT.finditer(_in_digits(ADDRESS.sub(" ", text).lower())):
        number, unit = match["number"], UNITS.get(match["currency"] or match["unit"], "")
        scale = SCALES.get(match["scale"], 1)
        value = number.lstrip("0") if ":" in number else Decimal(number) * scale
        margin = Decimal(scale) / 2 / 10 ** len(number.partition(".")[2]) if scale >= 10**6 else Decimal(0)
        rates = tuple(filter(None, match.group("per", "also")))
        exact = number in written or (bool(unit) and value != 1)
        found.append(Figure(value, unit, rates, bool(match["working"]), margin, exact))
    return tuple(found)


def implied_figures(text: str) -> list[Figure]:
    """The figures that words such as "half" stand for."""
    return list(figures("; ".join(IDIOMS[found] for found in IDIOM.findall(text.lower()))))


def with_plain_dates(text: str) -> str:
    """2025-03-14 becomes 14 March 2025 and 17:00 becomes 5:00 pm, which the model understands."""
    text = re.sub(
        r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)",
        lambda date: f"{int(date[3])} {calendar.month_name[int(date[2])]} {date[1]}{' ' * date[0].endswith('T')}",
        text,
    )
    return re.sub(
        r"(?i)(?<![\d:])(0\d|1[3-9]|2[0-3]):(\d\d)(?::\d\d)?(?!\d| ?[ap]\.?m)",
        lambda time: f"{int(time[1]) % 12 or 12}:{time[2]} {'am' if int(time[1]) < 12 else 'pm'}",
        text,
    )


def _in_digits(text: str) -> str:
    text = SPELLED.sub(lambda found: str(NUMBER_WORDS.get(found[1], 0) + NUMBER_WORDS[found[2]]), text)
    text = re.sub(r"\b(\d+) \(\1\)", r"\1", text)  # "thirty (30) days"
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", with_plain_dates(text))
    text = re.sub(r"(?<![\d.])(\d\d?) ?(?:cents?|pence|p)\b(?!\.m)", lambda coins: f"0.{int(coins[1]):02}", text)
    text = re.sub(r"\b([ap])\.m\b\.?", r"\1m", re.sub(r"\b(noon|midday)\b", "12 pm", text))
    text = re.sub(r"\b(\d\d?)\.(\d\d)(?= ?[ap]m\b)", r"\1:\2", text)
    return re.sub(r":00(?!\d)", "", text)
