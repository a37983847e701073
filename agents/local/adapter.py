"""Small weights of our own that teach the entailment model to check a sentence of a conversation.

They are low-rank additions to the upper layers (LoRA, Hu et al. 2021), and a vector for each role that a token can
have. `python -m tests.training.adapter` makes them.
"""

import hashlib
import json
from enum import IntEnum
from pathlib import Path

import numpy as np

from agents.local.weights import Floats

FILE = Path(__file__).with_name("adapter.npz")
FIRST_LAYER = 12


class Role(IntEnum):
    NONE = 0  # a text without roles is read by the model as it was published
    SEPARATOR = 1
    EVIDENCE = 2
    QUESTION = 3
    EARLIER = 4  # the answer before the claim
    CLAIM = 5
    ASKED_WORD = 6  # a word of the claim that only the question has
    NEW_WORD = 7  # one that nothing else has


Parts = tuple[tuple[Role, str], ...]


def identity(folder: Path) -> str:
    """Tells one model from another, since trained weights fit only the model that they were trained on."""
    config = json.loads((folder / "config.json").read_bytes())
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:12]


def version() -> str:
    return hashlib.sha256(FILE.read_bytes()).hexdigest()[:12]


def weights_for(folder: Path) -> dict[str, Floats]:
    """By name, or nothing where they were trained on another model."""
    with np.load(FILE) as stored:
        fits = stored["identity"] == identity(folder)
        return {name: stored[name].astype(np.float32) for name in stored if fits and name != "identity"}
