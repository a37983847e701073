"""Builds the ONNX graph of a DeBERTa-v3 classifier, which reads one sequence at a time and so needs no mask."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto

from agents.local import adapter
from agents.local.graph import Graph
from agents.local.weights import Floats, Weights

ENCODER = "deberta.encoder"


class Builder:
    def __init__(self, graph: Graph, source: Path, added: dict[str, Floats]) -> None:
        """`added` has the adapter's weights, if there are any."""
        self.graph, self.weights, self.adapter = graph, Weights(source), added
        self.config = config = json.loads((source / "config.json").read_bytes())
        self.heads = config["num_attention_heads"]
        self.head_size = config["hidden_size"] // self.heads
        self.ids = graph.input("ids", np.int64, ["tokens"])
        self.buckets = graph.input("buckets", np.int64, ["buckets"])  # those in use
        self.places = graph.input("places", np.int64, ["tokens", "tokens"])  # each pair's place among them
        self.roles = graph.input("roles", np.int64, ["tokens"])
        self.has_roles = graph.op("Sign", graph.op("ReduceMax", graph.op("Cast", self.roles, to=TensorProto.FLOAT)))

    def classifier(self) -> tuple[str, str]:
        """The logits, and the mean state of the upper layers, which says more about a text than the last alone."""
        op, layers = self.graph.op, self.config["num_hidden_layers"]
        x, states = self.embedded(), []
        for number in range(layers):
            if number == adapter.FIRST_LAYER and self.adapter:
                x = op("Add", x, op("Gather", self.adapter["roles"], self.roles))
            states.append(op("ReduceMean", x, np.array([0]), keepdims=0))
            x = self.layer(x, number)
        logits = self.linear(op("Gelu", self.linear(x, "pooler.dense")), "classifier")
        return logits, op("Mean", *states[layers // 2 :])

    def embedded(self) -> str:
        x = self.graph.lookup(self.ids, self.weights["deberta.embeddings.word_embeddings.weight"])
        return self.norm(x, "deberta.embeddings.LayerNorm")

    def layer(self, x: str, number: int) -> str:
        op, name = self.graph.op, f"{ENCODER}.layer.{number}"
        read = self.attention(x, f"{name}.attention.self")
        if number == self.config["num_hidden_layers"] - 1:  # only the first token is classified
            read, x = (op("Gather", value, np.array([0])) for value in (read, x))
        x = self.residual(x, read, f"{name}.attention.output")
        return self.residual(x, op("Gelu", self.linear(x, f"{name}.intermediate.dense")), f"{name}.output")

    def attention(self, x: str, name: str) -> str:
        """Scores are content to content, plus content to position, plus position to content."""
        op = self.graph.op
        query, key, value = (self.by_head(self.linear(x, f"{name}.{part}_proj")) for part in ("query", "key", "value"))
        to_position = self.relative(query, f"{name}.key_proj", self.places)
        from_position = self.relative(key, f"{name}.query_proj", op("Transpose", self.places))
        scores = op("Add", op("MatMul", query, op("Transpose", key, perm=[0, 2, 1])), to_position)
        scores = op("Add", scores, op("Transpose", from_position, perm=[0, 2, 1]))
        read = op("MatMul", op("Softmax", op("Mul", scores, np.float32((3 * self.head_size) ** -0.5))), value)
        return op("Reshape", op("Transpose", read, perm=[1, 0, 2]), np.array([0, -1]))

    def relative(self, content: str, projection: str, places: str) -> str:
        """Positions do not depend on the text, so they are projected here, once."""
        op, weights = self.graph.op, self.weights
        table = weights[f"{ENCODER}.rel_embeddings.weight"]
        table = (table - table.mean(-1, keepdims=True)) / np.sqrt(table.var(-1, keepdims=True) + self.epsilon)
        table = table * weights[f"{ENCODER}.LayerNorm.weight"] + weights[f"{ENCODER}.LayerNorm.bias"]
        projected: Floats = table @ weights[f"{projection}.weight"].T + weights[f"{projection}.bias"]
        positions = op("Gather", projected.reshape(len(table), self.heads, -1).transpose(1, 0, 2), self.buckets, axis=1)
        scores = op("MatMul", content, op("Transpose", positions, perm=[0, 2, 1]))
        return op("GatherElements", scores, op("Expand", places, np.array([self.heads, 1, 1])), axis=2)

    def by_head(self, x: str) -> str:
        return self.graph.op("Transpose", self.graph.op("Reshape", x, np.array([0, self.heads, -1])), perm=[1, 0, 2])

    def residual(self, x: str, change: str, name: str) -> str:
        return self.norm(self.graph.op("Add", x, self.linear(change, f"{name}.dense")), f"{name}.LayerNorm")

    def linear(self, x: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        op = self.graph.op
        y = self.graph.linear_rotated(x, weight, bias) if name.startswith(ENCODER) else op("Gemm", x, weight.T, bias)
        if f"{name}.down" in self.adapter:
            narrow = op("Mul", op("MatMul", x, self.adapter[f"{name}.down"]), self.has_roles)
            y = op("Gemm", narrow, self.adapter[f"{name}.up"], y)
        return y

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.graph.op("LayerNormalization", x, scale, bias, epsilon=self.epsilon)

    @property
    def epsilon(self) -> float:
        return float(self.config["layer_norm_eps"])


def build(source: Path, target: Path) -> None:
    graph = Graph(target / "model.onnx")
    logits, state = Builder(graph, source, adapter.weights_for(source)).classifier()
    graph.output("logits", logits)
    graph.output("state", state)
    graph.save()
