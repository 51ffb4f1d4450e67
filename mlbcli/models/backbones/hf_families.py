"""The video architectures of transformers, and how each turns a window into one vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Family:
    # Takes the model, and windows x frames x channels x height x width. Gives windows x width.
    embed: Callable[[Any, "Tensor"], "Tensor"]
    # These three read the model's config.
    frames: Callable[[Any], int] = attrgetter("num_frames")
    width: Callable[[Any], int] = attrgetter("hidden_size")
    side: Callable[[Any], int] = attrgetter("image_size")
    # Parts that `embed` never calls. They are dropped, and a checkpoint may lack them.
    unused: tuple[str, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)


def _class_token(model: Any, windows: "Tensor") -> "Tensor":
    return model(windows).last_hidden_state[:, 0]


# By the `model_type` of a config.
FAMILIES = {
    "xclip": Family(
        lambda model, windows: model.get_video_features(windows).pooler_output,
        attrgetter("vision_config.num_frames"),
        attrgetter("projection_dim"),
        attrgetter("vision_config.image_size"),
        unused=("text_model", "text_projection", "prompts_generator"),
    ),
    "videomae": Family(lambda model, windows: model(windows).last_hidden_state.float().mean(1)),
    "vjepa2": Family(
        lambda model, windows: model.encoder(windows).last_hidden_state.float().mean(1),
        attrgetter("frames_per_clip"),
        side=attrgetter("crop_size"),
        unused=("predictor",),
    ),
    "timesformer": Family(_class_token),
    # A classifier's checkpoint has no weights for the pooling layer.
    "vivit": Family(_class_token, options={"add_pooling_layer": False}),
}
