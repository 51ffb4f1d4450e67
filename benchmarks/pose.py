"""`mlb pose`, beside the same detector and pose model on every frame."""

import numpy as np
import torch

from benchmarks.broadcast import workspace
from benchmarks.harness import Bench, mlb, report, timed
from mlbcli import Workspace
from mlbcli.core.names import PoseModel
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import scan
from mlbcli.video.media.pictures import rgb_pictures
from mlbcli.video.pose.detector import REPOSITORY
from mlbcli.video.pose.estimates import Region
from mlbcli.video.pose.models import Finder
from mlbcli.video.pose.pitcher import find_pitcher
from mlbcli.video.pose.skeleton import JOINTS, from_pixels, is_seen, mass_centres
from mlbcli.video.pose.tracking import Sighting, sizes, track

# The peer would need most of an hour, so it sees every tenth frame and its time is scaled up.
PEER_STRIDE = 10
SECONDS = 4.4


def _every_frame(device: str):
    """DETR as its library runs it, then BlazePose on each person."""
    from transformers import AutoImageProcessor, DetrForObjectDetection

    processor = AutoImageProcessor.from_pretrained(REPOSITORY)
    network = DetrForObjectDetection.from_pretrained(REPOSITORY).eval().to(device)
    _, estimate = Finder(PoseModel.BLAZEPOSE, device).get()

    @torch.inference_mode()
    def look(picture):
        height, width, _ = picture.shape
        outputs = network(**processor(picture, return_tensors="pt").to(device))
        (found,) = processor.post_process_object_detection(outputs, 0.7, [(height, width)])
        boxes = found["boxes"][found["labels"] == network.config.label2id["person"]].tolist()
        regions = [Region((a + c) / 2, (b + d) / 2, c - a, d - b) for a, b, c, d in boxes]
        people = [
            from_pixels(e.keypoints, (width, height)) for e in estimate(picture, regions) if e
        ]
        return Sighting(np.array(people, np.float32).reshape(-1, JOINTS, 3))

    return look


def run(bench: Bench) -> None:
    look = _every_frame(bench.device)
    (video,) = bench.footage("hd60_splitter*")
    index, start_s = scan(video).index, 0.4
    sampling = index.timeline.sampling(25)
    numbers = sampling.frames[sampling.between(start_s, start_s + SECONDS)]
    with read_video(video, index) as reader:
        pictures = list(rgb_pictures(reader, numbers[::PEER_STRIDE], 720))
    look(pictures[0])
    sightings = []
    frame_s = timed(lambda: sightings.extend(map(look, pictures))) / len(pictures)
    tracks = track(sightings)
    theirs = tracks.through_time(find_pitcher(tracks, sightings, (1280, 720)), len(pictures))

    for clips in (1, 8):
        root = workspace(bench, f"pose{clips}", video, [(start_s, start_s + SECONDS)] * clips)
        cost = mlb(root, "pose", "--device", bench.device)
        ours = Workspace(root).features("0", "pose").reshape(-1, JOINTS, 3)[::PEER_STRIDE]
        both = is_seen(ours).any(axis=1) & is_seen(theirs).any(axis=1)
        apart = np.linalg.norm(mass_centres(ours[both]) - mass_centres(theirs[both]), axis=1)
        peer_s = frame_s * len(numbers) * clips
        report(
            "mlb pose",
            frames=len(numbers) * clips,
            s=cost.wall_s,
            peer_s=peer_s,
            ratio=peer_s / cost.wall_s,
            frames_compared=int(both.sum()),
            most_body_sizes_apart=float((apart / sizes(ours[both])).max()),
            peak_mb=cost.peak_mb,
        )
