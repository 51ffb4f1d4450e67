"""The pinned release of the MLB-YouTube annotations. It has no licence, so it is not shipped."""

from pathlib import Path

from mlbcli.core.pinned import fetch_pinned

RELEASE_URL = (
    "https://raw.githubusercontent.com/piergiaj/mlb-youtube/"
    "7187fbc1801daab9141d5b6a9ad4b679a96b15bf/data/"
)
SHA256 = {
    "segmented": "d1245dc5e89b87d786a528d8f65277e45091c1c2a7fcd80955c98a89343eb207",
    "negative": "27d62f876c5952ad521f6dc9c881a541b0f3332008f7d766a3504bef9554898c",
    "continuous": "7ecdc0a83c4455a607528cc3f9ed64f502eec793e01f40dcb405ae4287ed2d38",
    "captions": "4561a39bbbb00ef7a07776c6319b1ffb97058d35a982f44107720ea45da30f0f",
}
# The YouTube ids of the release's broadcasts.
VIDEO_IDS = frozenset(
    [
        *("0qAHy8CBkyY", "69IR_xSLCqY", "6pBQVjveD6o", "91YyEVUeO8I", "EX98PC6yuRk"),
        *("F2QVELDu_Y4", "Jv1StPwbHXM", "M85wXPRYuZE", "Nvv1gdF_ed8", "RHlEdXq2DuI"),
        *("Sq2Igg3XjbM", "TI7AgD-BC6M", "WooCWKBO4yU", "_6fD6Lx7tQ0", "bvRXWmVhJqw"),
        *("cmLrSUhYyMw", "nYkRFMXKtU0", "olkxznzS2wM", "xcNCZK_g4_A", "yC7tb1umUqw"),
    ]
)

# What Piergiovanni and Ryoo report, which the released files do not match.
PAPER_CLIPS = 4290
PAPER_SUPPORT = {
    "ball": 1434,
    "strike": 1799,
    "swing": 2506,
    "hit": 1391,
    "foul": 718,
    "in play": 679,
    "bunt": 24,
    "hit by pitch": 14,
}


def fetch_release(folder: Path) -> list[Path]:
    advice = "Or get the four JSON files yourself, and run: mlb index FOLDER"
    return [
        fetch_pinned(f"{RELEASE_URL}mlb-youtube-{name}.json", folder, digest, advice)
        for name, digest in SHA256.items()
    ]
