"""Small video models with random weights, and each called as transformers' docs do."""

import torch
import transformers as hf

FRAMES, SIDE = 4, 32
_SMALL = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
_VIT = _SMALL | {"image_size": SIDE, "num_frames": FRAMES, "intermediate_size": 32}
_VIEW = {
    "size": {"shortest_edge": SIDE + 4},
    "crop_size": {"height": SIDE, "width": SIDE},
    "image_mean": [0.2, 0.5, 0.7],
}


def _xclip():
    mit = {"mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
    config = hf.XCLIPConfig(
        text_config=_SMALL | {"intermediate_size": 8},
        vision_config=_VIT | mit | {"patch_size": 16},
        projection_dim=16,
        prompt_layers=1,
    )
    return hf.XCLIPModel(config), hf.VideoMAEImageProcessor(**_VIEW)


def _videomae():
    model = hf.VideoMAEForVideoClassification(hf.VideoMAEConfig(**_VIT))
    return model, hf.VideoMAEImageProcessor(**_VIEW)


def _vjepa2():
    predictor = {f"pred_{key}": value for key, value in _SMALL.items()}
    config = hf.VJEPA2Config(**_SMALL, **predictor, crop_size=SIDE, frames_per_clip=FRAMES)
    return hf.VJEPA2Model(config), hf.VJEPA2VideoProcessor(crop_size=SIDE)


def _timesformer():
    model = hf.TimesformerForVideoClassification(hf.TimesformerConfig(**_VIT))
    return model, hf.TimesformerVideoProcessor(**_VIEW)


def _vivit():
    model = hf.VivitForVideoClassification(hf.VivitConfig(**_VIT))
    return model, hf.VivitImageProcessor(**_VIEW)


MAKERS = {make.__name__[1:]: make for make in (_xclip, _videomae, _vjepa2, _timesformer, _vivit)}


def save_model(kind, folder, seed=0, **options):
    torch.manual_seed(seed)
    model, processor = MAKERS[kind]()
    # Fresh weights are so small that the output would hardly depend on the order of the frames.
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder, **options)
    processor.save_pretrained(folder)
    return folder


@torch.inference_mode()
def reference(kind, source, windows):
    """Each window is frames x height x width x RGB."""
    model = hf.AutoModel.from_pretrained(source)
    is_video = kind in ("vjepa2", "timesformer")
    processor = (hf.AutoVideoProcessor if is_video else hf.AutoImageProcessor).from_pretrained(
        source
    )

    def embed(window):
        inputs = processor(list(window), return_tensors="pt")
        if kind == "xclip":
            return model.get_video_features(**inputs).pooler_output
        tokens = model(**inputs).last_hidden_state
        return tokens.mean(1) if kind in ("videomae", "vjepa2") else tokens[:, 0]

    return torch.cat([embed(window) for window in windows]).numpy()
