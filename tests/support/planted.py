"""Workspaces whose imported features hold a known signal."""

import json

import numpy as np

from mlbcli.core.names import ACTIVITIES

WIDTH = 12
TYPES = {"fastball": 95.0, "slider": 86.0, "curveball": 77.0}


def plant(mlb, name, features_of, *options):
    """Import `features_of(clip, generator)` for each clip for which it gives an array."""
    folder = mlb.root.parent / f"planted-{name}"
    folder.mkdir(exist_ok=True)
    generator = np.random.default_rng(list(name.encode()))
    for clip in mlb.workspace.clips().itertuples():
        if (features := features_of(clip, generator)) is not None:
            np.save(folder / f"{clip.clip_id}.npy", features.astype(np.float32))
    return mlb("features", "--import", folder, "--name", name, *options)


def telling(mlb, strength=3.0):
    """Noise at three steps a second, plus each label, type and event in a column of its own."""
    events = dict(list(mlb.workspace.events().groupby("clip_id")))

    def features_of(clip, generator):
        steps = round(3 * (clip.end_s - clip.start_s))
        features = generator.normal(size=(steps, WIDTH))
        times_s = clip.start_s + (np.arange(steps) + 0.5) * (clip.end_s - clip.start_s) / steps
        if clip.kind == "segmented":
            features[:, [ACTIVITIES.index(label) for label in clip.labels]] += strength
            if clip.pitch_type in TYPES:
                features[:, 8 + list(TYPES).index(clip.pitch_type)] += strength
            features[:, 11] += strength
        for event in events[clip.clip_id].itertuples() if clip.clip_id in events else ():
            features[
                (times_s >= event.start_s) & (times_s < event.end_s), ACTIVITIES.index(event.label)
            ] += 2 * strength
        return features

    return features_of


def small_release(folder, games=5, pitches=24, event_s=2):
    """The three released layouts, with a third of the clips for testing."""
    generator = np.random.default_rng(0)
    outcomes = [["ball"], ["strike"], ["swing", "strike"], ["swing", "strike", "hit", "foul"]]
    files = {"segmented": {}, "negative": {}, "continuous": {}}
    for game in range(games):
        for number in range(pitches):
            start, name = 30.0 * number, f"g{game}-{number}"
            labels, kind = (
                outcomes[generator.integers(4)],
                list(TYPES)[generator.choice(3, p=[0.5, 0.3, 0.2])],
            )
            shared = {
                "url": f"game{game}",
                "start": start,
                "subset": "training" if number % 3 else "testing",
            }
            speed = round(TYPES[kind] + generator.normal(0, 0.5), 1)
            files["segmented"][f"s-{name}"] = shared | {
                "end": start + 7,
                "labels": labels,
                "type": kind,
                "speed": speed,
            }
            at = float(generator.uniform(2, 15))
            events = [{"label": label, "segment": [at, at + event_s]} for label in labels]
            files["continuous"][f"c-{name}"] = shared | {"end": start + 20, "annotations": events}
            if number % 2:
                files["negative"][f"n-{name}"] = {
                    "ytid": f"game{game}",
                    "interval": [start + 9, start + 13 + number % 4 // 2],
                }
    folder.mkdir(parents=True, exist_ok=True)
    for kind, entries in files.items():
        (folder / f"{kind}.json").write_text(json.dumps(entries))
    return folder


def in_format_2(path):
    """The fields that mlb 0.2 would have written in this run.json."""
    card = json.loads(path.read_text()) | {"format_version": 2}
    digests, _ = card.pop("digests"), card.pop("learnt_classes")
    card["settings"] |= {key: digests[key] for key in ("annotations", "feature_files")}
    for key in ("lr", "batch_size", "hidden", "dropout", "folds", "fold", "head_source"):
        del card["settings"][key]
    del card["temperature"], card["folds"], card["unanswered"]
    del card["settings"]["features"]["framewise"], card["timing"]["is_assumed"], card["roster"]
    return card
