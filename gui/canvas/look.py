"""Everything besides positions that decides how the network is painted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFont

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.formats.colours import Colours
from neuroloom.engine.network.parts import Link
from neuroloom.gui.canvas.pictures import ActivationMaps
from neuroloom.gui.canvas.tiles import WeightImages
from neuroloom.gui.state.changes import Selection
from neuroloom.gui.theme import theme

MIN_FONT_PIXELS = 11
"""On screen, in pixels. Zooming out drops text before it makes it smaller than this."""
MAX_FONT_GROWTH = 1.5


@dataclass(frozen=True)
class CanvasStyle:
    colours: Colours
    parameters: Floats
    zoom: float = 1.0
    visible_rect: QRectF | None = None
    """None for a figure, which shows every part in full."""
    weight_labels: bool | None = None
    """None writes them where there is room."""
    circuit_outputs: Floats | None = None
    """Each slot's output in a circuit, for the inputs as they are switched."""
    selection: Selection = field(default_factory=Selection)
    hovered: int | Link | None = None
    problems: Mapping[int, bool] = field(default_factory=dict)
    """The neurons that have one, and whether it blocks training."""
    neuron_values: Floats | None = None
    """A number to write in each slot, or NaN."""
    activation_maps: ActivationMaps | None = None
    weight_images: WeightImages | None = None
    warnings: Mapping[int, str] = field(default_factory=dict)
    """A word of warning across some slots."""
    annotations: Mapping[int, str] = field(default_factory=dict)
    """A small line for some slots: below an input's or output's name, or beside a hidden neuron."""
    highlighted_slots: frozenset[int] = frozenset()
    layer_captions: Sequence[tuple[float, str]] = ()
    """Text above the network, each at its x."""
    edge_values: Floats | None = None
    """What the edges show in place of their weights."""
    edge_strengths: Floats | None = None
    """How boldly to draw each edge, from 0 to 1, where that does not go by its weight."""
    highlighted_edges: Ints | None = None
    """These edges come forward, and the rest fade."""

    def font(self, pixels: float, bold: bool = False) -> QFont:
        """Past a point, zooming in makes room between the words, rather than larger words."""
        pixels *= min(1, MAX_FONT_GROWTH * theme.scale / self.zoom)
        return theme.canvas_font(max(pixels, MIN_FONT_PIXELS * theme.scale / self.zoom), bold)
