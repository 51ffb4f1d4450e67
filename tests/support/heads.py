from mlbcli.models.heads.catalogue import HEADS

STEP_HEADS = {name: spec.for_steps for name, spec in HEADS.items() if spec.for_steps}
SKELETON_HEADS = {name: spec.for_clips for name, spec in HEADS.items() if spec.takes_skeletons}
CLIP_HEADS = {
    name: spec.for_clips
    for name, spec in HEADS.items()
    if spec.for_clips and not spec.takes_skeletons
}
