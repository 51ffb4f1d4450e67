"""The audit's findings as tables."""

from collections import defaultdict
from collections.abc import Iterator

from mlbcli.annotations.audit import Findings
from mlbcli.core.progress import counted
from mlbcli.output.table import Table

_SCORES = {
    "activity_map": ("activity, mAP", 100),
    "detect_map": ("detect, frame mAP", 100),
    "commonest_type_accuracy": ("Always the commonest type, accuracy", 100),
    "always_fast_accuracy": ("Always fast, accuracy", 100),
    "speed_mae": ("One constant speed, MAE in mph", 1),
    "speed_rmse": ("One constant speed, RMSE in mph", 1),
}


def audit_tables(found: Findings) -> Iterator[Table]:
    yield _clips(found)
    if found["leaks"]:
        yield _leaks(found)
    if found["classes"]:
        yield _classes(found)
    if found["pitch_types"]:
        rows = [[name, f"{count:,}"] for name, count in found["pitch_types"].items()]
        yield Table("Pitch types", ["Type", "Clips"], rows)
    if scores := found["no_video_scores"]:
        rows = [
            [title, f"{scores[key] * scale:.{2 if scale == 1 else 1}f}"]
            for key, (title, scale) in _SCORES.items()
            if key in scores
        ]
        yield Table("Test scores that need no video", ["Predictor", "Score"], rows)
    if "pitchers" in found:
        yield from _pitchers(found)
    if "play_by_play" in found:
        yield _disagreements(found["play_by_play"])


def _pitchers(found: Findings) -> Iterator[Table]:
    pitchers = found["pitchers"].items()
    rows = [[name, f"{own['clips']:,}", f"{own['share']:.1%}"] for name, own in pitchers]
    table = Table("Pitchers", ["Pitcher", "Clips", "Share"], rows)
    if unknown := found["clips_without_pitcher"]:
        table.notes.append(f"No pitcher is known for {counted(unknown, 'pitch clip')}.")
    yield table
    rows = [
        ["speed, MAE in mph", *(f"{score:.2f}" for score in own.values())]
        if task == "speed"
        else [f"{task}, accuracy", *(f"{100 * score:.1f}" for score in own.values())]
        for task, own in found["pitcher_scores"].items()
    ]
    if rows:
        columns = ["Task", "One answer", "Pitcher only"]
        notes = ["These are of the clips whose pitcher is known."]
        yield Table("Test scores of knowing only who pitches", columns, rows, notes)


def _disagreements(joined: Findings) -> Table:
    clips = defaultdict(list)
    for clip in joined["disagreements"]:
        clips[clip["outcome"], ", ".join(sorted(clip["labels"]))].append(clip["clip_id"])
    rows = [[*pair, f"{len(ids):,}", ids[0]] for pair, ids in sorted(clips.items())]
    notes = [
        f"The play-by-play places {counted(joined['placed'], 'clip')}, and disagrees on "
        f"{len(joined['disagreements']):,}; {joined['not_placed']:,} could not be placed.",
        "The information used here was obtained free of charge from and is copyrighted by "
        "Retrosheet. Interested parties may contact Retrosheet at www.retrosheet.org.",
    ]
    columns = ["Retrosheet", "The release", "Clips", "Such as"]
    return Table("Outcomes that disagree", columns, rows, notes)


def _leaks(found: Findings) -> Table:
    rows = []
    for kind, leak in found["leaks"].items():
        clips = f"{leak['test_clips']:,}", f"{leak['training_clips']:,}"
        share = f"{leak['share_of_test_time']:.0%}"
        rows.append([kind, *clips, share, str(leak["videos_on_both_sides"])])
    columns = ["Kind", "Test clips", "Training clips", "Of test time", "Shared videos"]
    notes = ["The default split, clean, drops those training clips."]
    return Table("Overlap between the stated subsets", columns, rows, notes)


def _clips(found: Findings) -> Table:
    rows = []
    for kind, counts in found["clips"].items():
        numbers = [f"{counts[key]:,}" for key in ("total", "training", "testing", "videos")]
        lengths = "-".join(dict.fromkeys(f"{counts[key]:g}" for key in ("shortest_s", "longest_s")))
        hours = f"{counts['covered_hours']:.1f}"
        rows.append([kind, *numbers, lengths, hours, str(counts["repaired_times"])])
    columns = ["Kind", "Clips", "Training", "Testing", "Videos", "Seconds", "Hours", "Repaired"]
    return Table("Clips", columns, rows, list(_clip_notes(found)))


def _clip_notes(found: Findings) -> Iterator[str]:
    clips, speeds, captions = found["clips"], found["speeds"], found["captions"]
    yield (
        "The clips add up to {clip_hours:.1f} h and cover {covered_hours:.1f} h of {0}, "
        "lasting at least {video_hours_at_least:.1f} h."
    ).format(counted(found["videos"], "video"), **found)
    if found["games"]:
        yield f"They name {counted(found['games'], 'game')}."
    if repaired := {video for counts in clips.values() for video in counts["repaired_videos"]}:
        yield (
            f"Times in {' and '.join(sorted(repaired))} had wrapped at midnight; a day was added. "
            "That has not been seen on video. "
            f"{captions['repaired_clips_ending_later']} of those clips end after their game's "
            "captions, and so perhaps after its video."
        )
    if negative := clips.get("negative"):
        overlapping, clean = found["negatives"]["overlap_a_pitch"], found["negatives"]["clean"]
        yield f"{overlapping:,} negatives overlap a pitch clip; {clean:,} do not."
        if "segmented" in clips and negative["longest_s"] < clips["segmented"]["shortest_s"]:
            yield "Length gives the class away: every negative is shorter than every pitch clip."
    if found["duplicates"]["intervals"]:
        yield (
            "{intervals} segmented intervals appear more than once ({extra_rows} extra rows); "
            "{cross_the_split} cross the split and {disagree_on_labels} disagree on labels."
        ).format(**found["duplicates"])
    if "continuous" in clips:
        yield (
            "There are {total:,} events; {repeated_in_a_clip} repeat inside their own clip, and "
            "{clips_without} continuous clips have none."
        ).format(**found["events"])
    if speeds["slowest_mph"] is not None:
        yield (
            "Speeds run from {slowest_mph:g} to {fastest_mph:g} mph; "
            "{clips_without:,} clips have none."
        ).format(**speeds)
    if captions["lines"]:
        yield "There are {lines:,} captions; {videos_without} videos have none.".format(**captions)


def _classes(found: Findings) -> Table:
    paper, templates = found.get("paper"), found["events"]["templates"]
    table = Table("Classes", ["Class", "Clips", "Test clips", "Events"], [])
    if templates:
        table.columns += ["Offset s", "Length s"]
    if paper:
        table.columns.append("Paper")
    for name, counts in found["classes"].items():
        row = [name, *(f"{count:,}" for count in counts.values())]
        if template := templates.get(name):
            row += [f"{template['offset_s']:.2f}", f"{template['duration_s']:.2f}"]
        elif templates:
            row += ["", ""]
        if paper:
            row.append(f"{paper['classes'].get(name, 0):,}")
        table.rows.append(row)
    if rare := [name for name, counts in found["classes"].items() if counts["test_clips"] == 1]:
        table.notes.append(f"One test clip decides the AP of: {', '.join(rare)}.")
    if templates:
        share = min(template["share"] for template in templates.values())
        table.notes.append(
            f"At least {share:.0%} of each class's events have just this offset "
            "into their pitch clip and this length."
        )
        if share > 0.9:
            table.notes[-1] += " So they are templates, not marked on video."
    if paper and paper["clips"] != (total := found["clips"]["segmented"]["total"]):
        sizes = f"it reports {paper['clips']:,}, and here are {total:,}"
        table.notes.append(f"These are not the paper's clips: {sizes}.")
    return table
