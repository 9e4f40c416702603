"""Lists the panels of each tabbed area of the window, in tab order. A new panel needs one entry here."""

from typing import TypeVar

from neuroloom.gui.panels.boundary import BoundaryPanel
from neuroloom.gui.panels.data import DataPanel
from neuroloom.gui.panels.derived_inputs import DerivedInputsPanel
from neuroloom.gui.panels.explain import ExplainPanel
from neuroloom.gui.panels.goal import GoalPanel
from neuroloom.gui.panels.landscape import LandscapePanel
from neuroloom.gui.panels.lessons import LessonsPanel
from neuroloom.gui.panels.loss import LossPanel
from neuroloom.gui.panels.pixels import PixelsPanel
from neuroloom.gui.panels.projections import LayerProjectionPanel, PredictionMapPanel
from neuroloom.gui.panels.results.panels import PredictPanel, ResultsPanel
from neuroloom.gui.panels.runs import RunsPanel
from neuroloom.gui.panels.search import BestNetworkPanel
from neuroloom.gui.panels.separation import SeparationPanel
from neuroloom.gui.panels.simplify import SimplifyPanel
from neuroloom.gui.panels.stepper import StepperPanel
from neuroloom.gui.panels.sweep import SweepPanel
from neuroloom.gui.panels.synthetic_data import SyntheticDataPanel
from neuroloom.gui.panels.truth_table import TruthTablePanel
from neuroloom.gui.panels.weights import WeightsPanel
from neuroloom.gui.widgets.panel import Panel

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
