"""Trains agents/local/adapter.npz. It needs torch, and takes about an hour on two cores that have bfloat16."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from agents.local import adapter, entailment
from agents.local.deberta_inputs import Inputs
from agents.local.store import prepare
from chatapp.config import get_config
from tests.training.encoder import UpperLayers, lower_layers
from tests.training.examples import examples

SHARES = (1, 0.5, 0.35)  # of the examples, in each round; later rounds prefer those that were hard
BATCH = 8
RATE = 7e-4
WARM_UP_STEPS = 20
DOUBT = 0.01  # a label can be wrong


def train(model, states, roles, labels):
    """Yields the mean error after each batch."""
    groups = [{"params": model.layers.parameters()}, {"params": [model.roles], "lr": 4 * RATE}]
    optimiser = torch.optim.Adam(groups, RATE, betas=(0.9, 0.99), fused=True)
    steps = sum(SHARES) * len(labels) / BATCH
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / WARM_UP_STEPS, 1.01 - n / steps))
    errors = torch.ones(len(labels))
    for share in SHARES:
        chosen = torch.multinomial(errors.clamp(max=0.3) + 0.02, int(share * len(labels)))
        for batch in chosen[torch.randperm(len(chosen))].split(BATCH):
            odds = model([states[index] for index in batch], [roles[index] for index in batch])
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(odds, labels[batch].clamp(DOUBT, 1 - DOUBT)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
            errors[batch] = (odds.detach().sigmoid() - labels[batch]).abs()
            yield float(errors[batch].mean())


def main():
    torch.manual_seed(0)
    source = prepare(get_config().grounding_model, entailment.FILES)
    labelled, inputs_of, states, roles = examples(), Inputs(source), [], []
    print(f"{len(labelled)} examples, of which {sum(labelled.values())} are supported", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        lower = lower_layers(source, Path(folder))
        for texts in labelled:
            inputs = inputs_of(*texts)
            states.append(lower(inputs))
            roles.append(inputs["roles"])

    model, errors = UpperLayers(source), []
    for error in train(model, states, roles, torch.tensor(list(labelled.values()), dtype=torch.float)):
        errors.append(error)
        if len(errors) % 100 == 0:
            print(f"batch {len(errors)}: mean error {np.mean(errors[-100:]):.3f}", flush=True)
    np.savez_compressed(adapter.FILE, identity=adapter.identity(source), **model.trained())


if __name__ == "__main__":
    main()
