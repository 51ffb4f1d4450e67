"""What the paper reports. These figures are context, and are only ever shown as the paper's.

From AJ Piergiovanni and Michael S. Ryoo, "Fine-grained Activity Recognition in Baseball Videos".
"""

from dataclasses import dataclass

from mlbcli.core.names import RecipeName

INCEPTION, I3D = "inception-v3", "i3d"
WHY_DIFFERENT = (
    "The Paper figures are published, not ours. The released files hold 5,846 pitch clips where "
    "the paper used 4,290, so they cannot be matched."
)

PAPER_NEGATIVES = 2983
# Table 3: a head, the width, classes and options that give the published count, and that count.
PARAMETERS: tuple[tuple[str, tuple[int, int], dict[str, int], str], ...] = (
    ("max", (2048, 8), {}, "16K"),
    ("pyramid", (2048, 8), {}, "115K"),
    ("lstm", (2048, 8), {}, "10.5M"),
    ("conv", (1024, 8), {"window": 30}, "31.5M"),
    ("sub-events", (2048, 6), {"filters": 3, "gaussians": 1}, "36K"),
)


@dataclass(frozen=True)
class Experiment:
    """`figures` holds, by backbone and head, RGB, flow and two-stream, or else the last alone."""

    title: str
    task: str
    metric: str
    figures: dict[tuple[str, str], tuple[float, ...]]
    chance: tuple[float, ...] = ()
    fps: float = 25
    per_class: bool = False

    def figures_for(self, backbone: str, head: str) -> tuple[float, ...]:
        return self.figures.get((self.nearest_backbone(backbone), head), ())

    def nearest_backbone(self, backbone: str) -> str:
        """A trial's backbone is shown beside the first that this table has."""
        own = [name for name, _ in self.figures]
        return backbone if backbone in own else own[0]

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(head for _, head in self.figures))


EXPERIMENTS = {
    2: Experiment(
        "Pitch or not, accuracy",
        "pitch",
        "accuracy",
        {
            (INCEPTION, "max"): (97.46, 98.44, 98.67),
            (INCEPTION, "sub-events"): (98.67, 98.73, 99.36),
            (I3D, "max"): (98.64, 98.88, 98.70),
            (I3D, "sub-events"): (98.42, 98.35, 98.65),
        },
    ),
    4: Experiment(
        "Activities in clips, mAP",
        "activity",
        "map",
        {
            (INCEPTION, "mean"): (35.6, 47.2, 45.3),
            (INCEPTION, "max"): (47.9, 48.6, 54.4),
            (INCEPTION, "pyramid"): (49.7, 53.2, 55.3),
            (INCEPTION, "lstm"): (47.6, 55.6, 57.7),
            (INCEPTION, "conv"): (47.2, 55.2, 56.1),
            (INCEPTION, "sub-events"): (56.2, 62.5, 62.6),
            (I3D, "mean"): (42.4, 47.6, 52.7),
            (I3D, "max"): (48.3, 53.4, 57.2),
            (I3D, "pyramid"): (53.2, 56.7, 58.7),
            (I3D, "lstm"): (48.2, 53.1, 53.1),
            (I3D, "conv"): (52.8, 57.1, 58.4),
            (I3D, "sub-events"): (55.5, 61.2, 61.3),
        },
        chance=(16.3,),
    ),
    5: Experiment(
        "Two-stream AP of each activity",
        "activity",
        "map",
        {
            (INCEPTION, "max"): (60.2, 84.7, 85.9, 80.8, 40.3, 74.2, 10.2, 15.7),
            (INCEPTION, "sub-events"): (66.9, 93.9, 90.3, 90.9, 60.7, 89.7, 12.4, 29.2),
            (I3D, "max"): (59.4, 90.3, 87.7, 85.9, 48.1, 76.1, 14.3, 18.2),
            (I3D, "sub-events"): (62.5, 91.3, 88.5, 86.5, 47.3, 75.9, 16.2, 21.0),
        },
        chance=(21.8, 28.6, 37.4, 20.9, 11.4, 10.3, 1.1, 4.5),
        per_class=True,
    ),
    6: Experiment(
        "Pitch speed, RMSE in mph",
        "speed",
        "rmse",
        {
            (I3D, "max"): (4.3,),
            (I3D, "lstm"): (4.1,),
            (I3D, "sub-events"): (3.9,),
            (INCEPTION, "max"): (5.3,),
            (INCEPTION, "lstm"): (4.5,),
            (INCEPTION, "sub-events"): (3.6,),
        },
        fps=60,
    ),
    7: Experiment(
        "Pitch type, accuracy",
        "type",
        "accuracy",
        {(I3D, "max"): (25.8,), (I3D, "lstm"): (18.5,), (I3D, "sub-events"): (34.5,)},
        chance=(17.0,),
    ),
    8: Experiment(
        "Activities in continuous video, frame mAP",
        "detect",
        "map",
        {
            (I3D, "frame"): (33.8, 35.1, 34.2),
            (I3D, "max"): (34.9, 36.4, 36.8),
            (I3D, "pyramid"): (36.8, 37.5, 39.7),
            (I3D, "lstm"): (36.2, 37.3, 39.4),
            (I3D, "conv"): (35.2, 38.1, 39.2),
            (I3D, "sub-events"): (35.5, 37.5, 38.5),
            (I3D, "super-events"): (38.7, 38.6, 39.1),
            (I3D, "sub-super"): (38.2, 39.4, 40.4),
            (INCEPTION, "frame"): (31.2, 31.8, 31.9),
            (INCEPTION, "max"): (31.8, 34.1, 35.2),
            (INCEPTION, "pyramid"): (32.2, 35.1, 36.8),
            (INCEPTION, "lstm"): (32.1, 33.5, 34.1),
            (INCEPTION, "conv"): (28.4, 34.4, 33.4),
            (INCEPTION, "sub-events"): (32.1, 35.8, 37.3),
            (INCEPTION, "super-events"): (31.5, 36.2, 39.6),
            (INCEPTION, "sub-super"): (34.2, 40.2, 40.9),
        },
        chance=(13.4,),
    ),
}


@dataclass(frozen=True)
class PoseRow:
    name: str
    task: str
    head: str
    recipe: RecipeName
    paper: float | None = None


# The second paper's results follow the first's eight tables. It gives no recipe, and we hold none
# of its figures.
SECOND_PAPER = 9
SECOND_TITLE = "The second paper, ST-GCN on the pitcher's skeleton"
POSE_ROWS = {
    7: [
        PoseRow(f"heatmaps, {pool}", "type", f"heatmap-{pool}", RecipeName.PAPER, paper)
        for pool, paper in (("max", 28.4), ("lstm", 27.6), ("sub-events", 36.4))
    ],
    SECOND_PAPER: [
        PoseRow(task, task, "stgcn", RecipeName.DEFAULT)
        for task in ("type", "fastball", "fast-slow")
    ],
}
