"""DeBERTa-v3 for training: the lower layers as the product runs them, and the upper ones in torch, with the adapter."""

import json

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from agents.local import deberta
from agents.local.adapter import FIRST_LAYER, Role
from agents.local.deberta import ENCODER
from agents.local.deberta_inputs import MAX_TOKENS, Inputs
from agents.local.graph import Graph
from agents.local.runtime import session
from agents.local.weights import Weights

RANK = 8
HALF = torch.bfloat16
TYPICAL_TOKENS = 512
onednn = torch.ops.mkldnn


def lower_layers(source, folder):
    """A function from a text's inputs to its states below the adapter, which training does not change."""
    graph = Graph(folder / "lower.onnx")
    builder = deberta.Builder(graph, source, {})
    x = builder.embedded()
    for number in range(FIRST_LAYER):
        x = builder.layer(x, number)
    graph.output("states", x)
    graph.save()
    run = session(folder / "lower.onnx").run
    return lambda inputs: run(None, inputs)[0].astype(np.float16)


class Frozen(torch.autograd.Function):
    """A linear layer whose weights are laid out for the processor once, in both directions."""

    @staticmethod
    def forward(context, x, weight, transposed, bias):
        context.transposed = transposed
        return onednn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(context, gradient):
        return onednn._linear_pointwise(gradient.contiguous(), context.transposed, None, "none", [], ""), *[None] * 3


class Linear(nn.Module):
    def __init__(self, read, name, adapted=True):
        super().__init__()
        weight, bias = (each.to(HALF) for each in read(name))
        both_ways = (onednn._reorder_linear_weight(each.contiguous(), TYPICAL_TOKENS) for each in (weight, weight.T))
        self.name, self.frozen, self.adapted = name, (*both_ways, bias), adapted
        if adapted:
            outputs, inputs = weight.shape
            self.down = nn.Parameter(torch.randn(inputs, RANK) / inputs**0.5)
            self.up = nn.Parameter(torch.zeros(RANK, outputs))

    def forward(self, x):
        y = Frozen.apply(x, *self.frozen)
        return torch.addmm(y, x @ self.down.to(HALF), self.up.to(HALF)) if self.adapted else y


class Layer(nn.Module):
    def __init__(self, read, name, config, positions):
        super().__init__()
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        projections = [f"{name}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        self.projections = nn.ModuleList(Linear(read, each) for each in projections)
        self.positions = [self.by_head(functional.linear(positions, *read(each))).to(HALF) for each in projections[:2]]
        self.merge = Linear(read, f"{name}.attention.output.dense")
        self.widen = Linear(read, f"{name}.intermediate.dense")
        self.narrow = Linear(read, f"{name}.output.dense", adapted=False)
        norms = (read(f"{name}.{part}.LayerNorm") for part in ("attention.output", "output"))
        self.norms = [[each.to(HALF) for each in norm] for norm in norms]

    def forward(self, x, lengths, buckets, keep=slice(None)):
        """The texts lie end to end, so nothing is padding."""
        texts = zip(*(projection(x).split(lengths) for projection in self.projections), strict=True)
        read = torch.cat([self.attend(*map(self.by_head, text), buckets) for text in texts])
        x = functional.layer_norm(x[keep] + self.merge(read[keep]), x.shape[1:], *self.norms[0], self.epsilon)
        x = x + self.narrow(functional.gelu(self.widen(x)))
        return functional.layer_norm(x, x.shape[1:], *self.norms[1], self.epsilon)

    def attend(self, query, key, value, buckets):
        _, length, size = query.shape
        low, high = int(buckets[0, length - 1]), int(buckets[length - 1, 0]) + 1
        places = (buckets[:length, :length] - low).expand(self.heads, -1, -1)
        queries, keys = (each[:, low:high].mT for each in self.positions)
        relative = (query @ keys).gather(2, places) + (key @ queries).gather(2, places.mT).mT
        scores = torch.baddbmm(relative, query, key.mT, beta=(3 * size) ** -0.5, alpha=(3 * size) ** -0.5)
        return (scores.softmax(-1) @ value).transpose(0, 1).flatten(1)

    def by_head(self, x):
        return x.unflatten(1, (self.heads, -1)).transpose(0, 1)


class UpperLayers(nn.Module):
    def __init__(self, source):
        super().__init__()
        weights, config = Weights(source), json.loads((source / "config.json").read_bytes())

        def read(name):
            return torch.tensor(weights[f"{name}.weight"]), torch.tensor(weights[f"{name}.bias"])

        table = torch.tensor(weights[f"{ENCODER}.rel_embeddings.weight"])
        table = functional.layer_norm(table, table.shape[1:], *read(f"{ENCODER}.LayerNorm"), config["layer_norm_eps"])
        numbers = range(FIRST_LAYER, config["num_hidden_layers"])
        self.layers = nn.ModuleList(Layer(read, f"{ENCODER}.layer.{number}", config, table) for number in numbers)
        self.roles = nn.Parameter(torch.zeros(len(Role), config["hidden_size"]))
        self.pooler, self.classifier = read("pooler.dense"), read("classifier")
        self.entails = torch.tensor([label == "entailment" for label in config["id2label"].values()])
        self.buckets = torch.tensor(Inputs(source).buckets(MAX_TOKENS))

    def forward(self, states, roles):
        """The log-odds of entailment, for each text."""
        lengths = [len(each) for each in states]
        x = (torch.tensor(np.concatenate(states)) + self.roles[torch.tensor(np.concatenate(roles))]).to(HALF)
        for layer in self.layers[:-1]:
            x = layer(x, lengths, self.buckets)
        firsts = self.layers[-1](x, lengths, self.buckets, torch.tensor([0, *lengths[:-1]]).cumsum(0)).float()
        logits = functional.linear(functional.gelu(functional.linear(firsts, *self.pooler)), *self.classifier)
        return logits[:, self.entails][:, 0] - logits[:, ~self.entails].logsumexp(1)

    def trained(self):
        adapted = [each for each in self.modules() if isinstance(each, Linear) and each.adapted]
        found = {f"{each.name}.{part}": value for each in adapted for part, value in each.named_parameters()}
        found["roles"] = self.roles * (torch.arange(len(Role)) != Role.NONE)[:, None]
        return {name: value.detach().half().numpy() for name, value in found.items()}
