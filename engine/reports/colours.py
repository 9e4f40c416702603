"""Every colour, for the window and for the pages that are written without it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Colours:
    """A theme's colours by role, as CSS hex strings."""

    window: str
    surface: str
    canvas: str
    border: str
    hover: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_soft: str
    on_accent: str
    positive: str
    negative: str
    lit: str
    on_lit: str
    good: str
    warning: str
    warning_soft: str
    error: str
    error_soft: str
    classes: tuple[str, ...]
    """Okabe and Ito's colour-blind safe set comes first. Orange is the earlier class, blue the later."""
    ramp: tuple[str, ...] = ("#e8862a", "#f7d9b5", "#f3f1ee", "#b5d3ee", "#1f6fc0")
    """From low to high values."""


MORE_CLASSES = ("#009e73", "#cc79a7", "#56b4e9", "#c9b400", "#8c6bd8", "#a6611a", "#8a929c", "#88b840")
LIGHT = Colours(
    window="#f1f3f7",
    surface="#ffffff",
    canvas="#fbfcfe",
    border="#d9dee7",
    hover="#e8ecf4",
    text="#1c2433",
    muted="#5a6578",
    faint="#a9b2c1",
    accent="#4f46d8",
    accent_soft="#eceafd",
    on_accent="#ffffff",
    positive="#1f77c9",
    negative="#e8801a",
    lit="#ffd84d",
    on_lit="#1c2433",
    good="#137a4b",
    warning="#946200",
    warning_soft="#fff4d6",
    error="#c62839",
    error_soft="#fde8ea",
    classes=("#e69f00", "#0072b2", *MORE_CLASSES),
)
DARK = Colours(
    window="#151821",
    surface="#1e222d",
    canvas="#181c25",
    border="#333a49",
    hover="#2b3140",
    text="#e6e9f0",
    muted="#a0a9ba",
    faint="#5d6678",
    accent="#8f88ff",
    accent_soft="#2c2a52",
    on_accent="#14122e",
    positive="#55a8f5",
    negative="#ffa04a",
    lit="#ffd84d",
    on_lit="#1c2433",
    good="#5fd39a",
    warning="#f2c25b",
    warning_soft="#3b3218",
    error="#ff7b88",
    error_soft="#46222a",
    classes=("#f0ab1e", "#3d9be9", *MORE_CLASSES),
    ramp=("#ffa04a", "#8a5a30", "#2a2e38", "#2f5f8f", "#55a8f5"),
)
