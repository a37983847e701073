"""The words of a text that carry its meaning."""

import re
import threading
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those it its they them their he him his she her i me my we us our you your yours
        is are was were be been being am do does did have has had will would can could may might shall should must
        s t d m ll re ve don doesn didn isn aren wasn won cannot not no yes and or but so if then than as because since
        of to in on at by for from with into about up out over there here what which who whom whose when where why how
        also just very too any some all each both such only much many more please get got need one well oh yeah""",
    )
)
LEANS_BACK = re.compile(r"(it|its|they|their|this|these|that|those|he|she|his|her|otherwise|after that)\b", re.I)
VERB = r"(?:am|is|are|was|were|do|does|did|can|could|will|would|should|may|must|has|have)"
HAS_VERB = re.compile(rf"\b{VERB}\b|\w'(?:s|re|ll|t|ve)\b", re.IGNORECASE)
NEGATIVE = re.compile(r"\b(?:no|not|never|cannot|nothing|only|non)\b|n't\b", re.IGNORECASE)
FRAGMENT_WORDS = 6
NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]+")

_stemmer = Stemmer("english")
_stemming = threading.Lock()  # the stemmer keeps state


def words(text: str) -> list[str]:
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.findall(r"[^\W\d_]+", unaccented.casefold())


@lru_cache(4096)
def stems(text: str) -> frozenset[str]:
    with _stemming:
        return frozenset(_stemmer.stemWords([word for word in words(text) if word not in FUNCTION_WORDS]))


def is_fragment(text: str) -> bool:
    return len(text.split()) <= FRAGMENT_WORDS and not HAS_VERB.search(text)


def is_latin(text: str) -> bool:
    """Whether most of its letters are Latin ones."""
    letters = [unicodedata.name(each, "").startswith("LATIN") for each in text if each.isalpha()]
    return sum(letters) >= 0.7 * len(letters)


def names(text: str) -> frozenset[str]:
    """The stems of the words that have a capital in mid-sentence."""
    return stems(" ".join(NAME.findall(text)))
