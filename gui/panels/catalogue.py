"""Which panel goes where. Adding one is one entry here."""

from typing import TypeVar

from neuroloom.gui.panel import Panel
from neuroloom.gui.panels.boundary.layers_panel import LayerProjectionPanel
from neuroloom.gui.panels.boundary.map_panel import PredictionMapPanel
from neuroloom.gui.panels.boundary.panel import BoundaryPanel
from neuroloom.gui.panels.data.derived import DerivedInputsPanel
from neuroloom.gui.panels.data.generator import SyntheticDataPanel
from neuroloom.gui.panels.data.table import DataPanel
from neuroloom.gui.panels.editing.weights import WeightsPanel
from neuroloom.gui.panels.gallery import LessonsPanel
from neuroloom.gui.panels.inside.compare import SweepPanel
from neuroloom.gui.panels.inside.landscape import LandscapePanel
from neuroloom.gui.panels.inside.stepper import StepperPanel
from neuroloom.gui.panels.logic.explain import ExplainPanel
from neuroloom.gui.panels.logic.goal import GoalPanel
from neuroloom.gui.panels.logic.separation import SeparationPanel
from neuroloom.gui.panels.logic.truth_table import TruthTablePanel
from neuroloom.gui.panels.pixels.panel import PixelsPanel
from neuroloom.gui.panels.results.predict import PredictPanel
from neuroloom.gui.panels.results.scores import ResultsPanel
from neuroloom.gui.panels.search.best import BestNetworkPanel
from neuroloom.gui.panels.search.runs import RunsPanel
from neuroloom.gui.panels.search.smallest import SimplifyPanel
from neuroloom.gui.panels.training.loss import LossPanel

PanelT = TypeVar("PanelT", bound=Panel)

BELOW_CANVAS = (
    GoalPanel,
    DataPanel,
    ExplainPanel,
    SyntheticDataPanel,
    DerivedInputsPanel,
    ResultsPanel,
    PredictPanel,
    WeightsPanel,
    StepperPanel,
    SweepPanel,
    RunsPanel,
    BestNetworkPanel,
    SimplifyPanel,
    LessonsPanel,
)
UPPER_RIGHT = (
    TruthTablePanel,
    BoundaryPanel,
    PredictionMapPanel,
    LayerProjectionPanel,
    PixelsPanel,
    LandscapePanel,
)
LOWER_RIGHT = (SeparationPanel, LossPanel)
PANEL_AREAS = (BELOW_CANVAS, UPPER_RIGHT, LOWER_RIGHT)
