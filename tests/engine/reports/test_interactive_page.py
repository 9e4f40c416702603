"""The page that runs, worked in Chromium by mouse, touch and keys."""

import io
import itertools
import json
import re
import shutil
from importlib import resources
from xml.etree import ElementTree

import numpy as np
import pytest

from neuroloom.engine.io.reader import read_table
from neuroloom.engine.network.builders import build_layered, init_weights
from neuroloom.engine.network.layout import auto_layout
from neuroloom.engine.project.project import Project
from neuroloom.engine.registry import save
from neuroloom.engine.reports.colours import LIGHT
from neuroloom.engine.reports.network_svg import network_svg
from support import models
from support.models import AWKWARD, case


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a project's page. It must raise no error, and ask for nothing but itself."""
    faults, requests, pages = [], [], []

    def open_page(project, width=1280, touch=False, **options):
        save(project, path := tmp_path / "page.html", **options)
        pages.append(page := browser.new_page(viewport={"width": width, "height": 760}, has_touch=touch))
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
    assert requests == [(tmp_path / "page.html").as_uri()] * len(pages)


def shares(page):
    return [float(text[:-1]) / 100 for text in page.locator(".share > :last-child").all_inner_texts()]


def expected(project, **values):
    return np.hstack(project.model().predict({name: np.array([value]) for name, value in values.items()}))[0]


def pixel(page, x, y):
    from PySide6.QtGui import QImage

    return QImage.fromData(page.screenshot()).pixelColor(round(x), round(y)).name()


def facts(path):
    return json.loads(re.search(r'id="facts">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_iris_page_is_small_and_holds_rows_only_on_request(tmp_path):
    table = read_table(resources.files("neuroloom.resources") / "datasets" / "iris.csv")
    project = models.fitted(["species"], hidden=(10, 10), table=table)
    save(project, path := tmp_path / "iris.html")
    assert path.stat().st_size < 200_000
    assert facts(path)["rows"] == []
    save(project, path, with_rows=True)
    assert len(facts(path)["rows"]) == 150
    assert [5.1, 3.5, 1.4, 0.2, 0] in facts(path)["rows"]


def test_the_drawing_keeps_names_as_text_and_cuts_wide_layers_short():
    drawing = ElementTree.parse(io.StringIO(network_svg(case("awkward names")[0])))
    assert {"<b>bold</b>", "<r>&</r>"} <= {text.text for text in drawing.iterfind(".//{*}text")}
    wide = network_svg(Project(build_layered(["a"], [500], ["y"])))
    assert "and 486 more" in wide
    assert len(wide) < 30_000


@pytest.mark.peers
def test_typing_keys_and_clicks_give_what_predict_gives(visit):
    page = visit(project := case("threshold")[0])
    page.get_by_role("spinbutton", name="mass").fill("5900")
    page.get_by_role("slider", name="length").press("End")
    page.get_by_label("island").select_option("Dream")
    length = float(page.get_by_role("spinbutton", name="length").input_value())
    assert length >= 24
    assert shares(page) == pytest.approx(expected(project, mass=5900.0, length=length, island=2), abs=6e-4)
    page.get_by_role("spinbutton", name="mass").fill("")
    assert shares(page) == pytest.approx(expected(project, mass=np.nan, length=length, island=2), abs=6e-4)
    [target], answers, tints = project.encoding.targets.values(), set(), set()
    box = page.locator("canvas").bounding_box()
    for x, y in ((0.2, 0.1), (0.95, 0.1), (0.2, 0.85), (0.95, 0.85)):
        tints.add(pixel(page, box["x"] + x * box["width"], box["y"] + y * box["height"]))
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        mass, length = (float(field.input_value()) for field in page.get_by_role("spinbutton").all())
        probabilities = expected(project, mass=mass, length=length, island=2)
        answers.add(answer := page.locator("output").inner_text())
        assert answer == target.classes[target.predict_class(probabilities)]
    assert answers == {"no", "yes"}
    assert len(tints) > 1


@pytest.mark.peers
def test_a_circuit_lights_up_by_mouse_keys_and_its_truth_table(visit):
    page = visit(models.tie_circuit()[0])
    assert [row.split()[2] for row in page.locator("tbody tr").all_inner_texts()] == ["0", "0", "0", "1"]
    page.locator(".neuron.input .body").first.click(position={"x": 8, "y": 8})
    page.get_by_role("switch", name="a").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.locator("output").all_inner_texts() == ["1", "1"]
    page.wait_for_timeout(200)
    box = page.locator(".neuron.output .body").first.bounding_box()
    assert pixel(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 6) == LIGHT.lit
    page.locator("tbody tr").nth(1).click()
    assert [box.is_checked() for box in page.get_by_role("switch").all()] == [False, True]
    assert page.locator("output").all_inner_texts() == ["0", "0"]


@pytest.mark.peers
def test_it_fits_a_phone_and_a_tapped_row_shows_its_true_answer(visit):
    page = visit(case("two numbers")[0], width=360, touch=True, with_rows=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Try a row").tap()
    price = float(re.search(r"says ([\d,]+)", page.locator("#answers").inner_text())[1].replace(",", ""))
    assert np.abs(case("two numbers")[1].column("price").values - price).min() < 1
    page.mouse.wheel(0, 500)
    page.wait_for_function("scrollY > 100")
    assert page.locator("output").first.bounding_box()["y"] > 0  # The answer stays in view.


@pytest.mark.peers
def test_names_stay_text(visit):
    page = visit(case("awkward names")[0])
    assert page.locator(".control label").all_text_contents()[: len(AWKWARD)] == list(AWKWARD)
    assert page.locator("b, r").count() == 0
    assert sum(shares(page)) == pytest.approx(1, abs=0.02)


def test_the_drawing_leaves_room_for_edges_that_bend():
    network = build_layered(["a"], [1, 1, 1], ["y"], shortcuts=True)
    for place, neuron_id in enumerate(sorted(network.graph)):
        network.update(neuron_id, x=60.0 * place, y=0.0)
    network.update(network.of_kind("hidden")[1], y=25.0)
    drawing = ElementTree.fromstring(network_svg(Project(network)))
    _, top, _, height = map(float, drawing.get("viewBox").split())
    curves = [
        re.findall(r",(-?[\d.]+)", path.get("d")) for path in drawing.iterfind("{*}g[@data-from]/{*}path")
    ]
    middles = [(float(start) + 2 * float(control) + float(end)) / 4 for start, control, end in curves]
    assert min(middles) < -46 and top < min(middles) and max(middles) < top + height


@pytest.mark.parametrize("sizes", [(2, 8, 1), (4, 4, 2), (8, 3)])
def test_the_drawing_writes_every_weight_clear_of_the_others(sizes):
    inputs, *hidden, outputs = sizes
    network = build_layered(list("abcdefgh"[:inputs]), hidden, list("xyz"[:outputs]))
    init_weights(network, 0, 0)
    auto_layout(network)
    labels = ElementTree.fromstring(network_svg(Project(network))).findall("{*}rect[@class='weight']")
    boxes = [[float(label.get(key)) for key in ("x", "y", "width", "height")] for label in labels]
    assert len(boxes) == 24
    for (x, y, width, height), (left, top, other_width, _) in itertools.combinations(boxes, 2):
        assert x + width <= left or left + other_width <= x or abs(y - top) >= height
