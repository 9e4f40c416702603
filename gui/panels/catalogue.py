"""Which panel goes where. Adding one is one entry here."""

from typing import TypeVar

from neuroloom.gui.panel import Panel
from neuroloom.gui.panels.agreement import AgreementPanel
from neuroloom.gui.panels.boundary import BoundaryPanel
from neuroloom.gui.panels.compare import ComparePanel
from neuroloom.gui.panels.data import DataPanel
from neuroloom.gui.panels.derived import DerivedPanel
from neuroloom.gui.panels.gallery import GalleryPanel
from neuroloom.gui.panels.generator import GeneratorPanel
from neuroloom.gui.panels.landscape import LandscapePanel
from neuroloom.gui.panels.logic.explain import ExplainPanel
from neuroloom.gui.panels.logic.goal import GoalPanel
from neuroloom.gui.panels.logic.separation import SeparationPanel
from neuroloom.gui.panels.logic.truth_table import TruthTablePanel
from neuroloom.gui.panels.loss import LossPanel
from neuroloom.gui.panels.predict import PredictPanel
from neuroloom.gui.panels.results import ResultsPanel
from neuroloom.gui.panels.stepper import StepperPanel
from neuroloom.gui.panels.weights import WeightsPanel

AnyPanel = TypeVar("AnyPanel", bound=Panel)

BELOW_CANVAS = (
    GoalPanel,
    DataPanel,
    ExplainPanel,
    GeneratorPanel,
    DerivedPanel,
    ResultsPanel,
    PredictPanel,
    WeightsPanel,
    StepperPanel,
    ComparePanel,
    GalleryPanel,
)
UPPER_RIGHT = (TruthTablePanel, BoundaryPanel, AgreementPanel, LandscapePanel)
LOWER_RIGHT = (SeparationPanel, LossPanel)
PLACES = (BELOW_CANVAS, UPPER_RIGHT, LOWER_RIGHT)
