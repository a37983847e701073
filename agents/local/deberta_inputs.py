"""Turns texts into the inputs of the DeBERTa-v3 graph."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from agents.errors import ServiceError
from agents.local.adapter import Parts, Role
from agents.local.text import encodable

MAX_TOKENS = 1024


class Inputs:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._span, self._reach = config["position_buckets"], config["max_position_embeddings"]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in an answer is text

    def __call__(self, *texts: Parts) -> dict[str, NDArray[np.int64]]:
        """Raises `ServiceError` where the texts are too long."""
        first, separator = self._tokenizer.encode("").ids
        frame = Role.SEPARATOR if any(role for parts in texts for role, _ in parts) else Role.NONE
        tokens = [(first, frame)]
        for parts in texts:
            for role, text in parts:
                tokens += [(id_, role) for id_ in self._tokenizer.encode(encodable(text), add_special_tokens=False).ids]
            tokens.append((separator, frame))
        if len(tokens) > MAX_TOKENS:
            raise ServiceError(f"The grounding model reads at most {MAX_TOKENS} tokens at a time.")
        ids, roles = np.array(tokens, np.int64).T.copy()
        buckets = self.buckets(len(ids))
        used = np.arange(buckets.min(), buckets.max() + 1)
        return {"ids": ids, "roles": roles, "buckets": used, "places": buckets - buckets.min()}

    def buckets(self, length: int) -> NDArray[np.int64]:
        """The distance between each two tokens: exact when they are near, and on a log scale when far."""
        distance, near = np.subtract.outer(np.arange(length), np.arange(length)), self._span // 2
        scale = np.log(np.maximum(abs(distance), near) / near) / np.log((self._reach - 1) / near)
        bucket = np.where(abs(distance) <= near, distance, np.sign(distance) * (np.ceil(scale * (near - 1)) + near))
        return np.asarray(np.clip(bucket + self._span, 0, 2 * self._span - 1), np.int64)
