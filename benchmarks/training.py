"""An epoch of continuous sub-events at the release's size, beside the equations' literal order."""

import numpy as np
from torch.nn import functional

from benchmarks.harness import Bench, report, timed
from mlbcli.core.names import RecipeName
from mlbcli.core.options import Training
from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Example
from mlbcli.models.training.loop import Trainer

CLIPS, STEPS, WIDTH, CLASSES = 1698, 344, 1024, 8


def literal(head):
    """Convolve every feature with every filter, and then classify."""

    def forward(features, mask):
        filters = head.filters(mask.new_ones(1, head.window)).transpose(0, 1)
        filtered = functional.conv1d(features.mT.reshape(-1, 1, STEPS), filters, padding="same")
        return head.classify(
            filtered.unflatten(0, (len(features), WIDTH)).permute(0, 3, 2, 1).flatten(2)
        )

    return forward


def run(bench: Bench) -> None:
    generator = np.random.default_rng(0)
    arrays = [
        generator.standard_normal((STEPS, WIDTH), np.float32).astype(np.float16)
        for _ in range(CLIPS)
    ]
    target = (generator.random((STEPS, CLASSES)) < 0.02).astype(np.float32)
    examples = [Example(lambda array=array: array, target) for array in arrays]
    seconds, losses = [], []
    for is_literal in (False, True):
        trainer = Trainer(
            Blueprint(TASKS["detect"], "sub-events", WIDTH, CLASSES),
            Training(recipe=RecipeName.PAPER, epochs=1),
            bench.device,
        )
        if is_literal:
            trainer.model.head.forward = literal(trainer.model.head)
        for example in examples:
            trainer.loader.features(example)
        losses.append(trainer._train_epoch(examples[:160], 0, lambda _: None))
        seconds.append(
            timed(lambda trainer=trainer: trainer._train_epoch(examples, 1, lambda _: None))
        )
    report(
        "An epoch of continuous sub-events",
        s=seconds[0],
        literal_s=seconds[1],
        ratio=seconds[1] / seconds[0],
        loss_difference=abs(losses[0] - losses[1]),
    )
