"""Long work shows its progress, keeps the rest of the window off the project, and can be cancelled."""

import threading
import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest

from neuroloom.engine import registry, workers
from neuroloom.gui.document import document
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker


def meanwhile(user, act):
    """Acts once the progress is on screen."""
    user.document.modal_worker.progress_changed.connect(
        lambda _: act(), Qt.ConnectionType.SingleShotConnection
    )


def test_cancel_takes_a_half_made_edit_back(user):
    user.open_example("iris")
    edges, seen = user.network.edges(), []

    def endless(project):
        project.network.disconnect(list(edges)[:5])
        for _ in range(2000):
            workers.report_progress(0.5)
            time.sleep(0.005)
        return "done"

    def cancel():
        seen.append(user.window.busy_overlay.isVisible())
        user.press("Cancel", user.window.busy_overlay)

    meanwhile(user, cancel)
    assert user.document.run_edit("Prune", endless) is None
    assert seen == [True] and not user.window.busy_overlay.isVisible()
    assert user.network.edges() == edges and not user.document.is_modified
    assert user.message.startswith("Cancelled")


def test_keys_clicks_and_timers_wait_for_the_work(user):
    user.open_example("iris")
    go_on, fired, neurons = threading.Event(), [], len(user.network)
    timer = QTimer(user.window, singleShot=True, interval=0)
    timer.timeout.connect(lambda: fired.append(go_on.is_set()))

    def meddle():
        timer.start()
        user.keys("N", "F5")
        QTest.mouseClick(user.window.toolbar.train_button, Qt.MouseButton.LeftButton)
        assert not user.window.close()
        go_on.set()

    meanwhile(user, meddle)
    assert user.document.run_modal("Working", lambda: go_on.wait(20))
    assert len(user.network) == neurons and not user.window.runner.is_training
    user.qtbot.waitUntil(lambda: fired == [True])
    user.keys("N")
    assert len(user.network) == neurons + 1


def test_a_large_network_is_edited_and_undone_beside_the_window(user, monkeypatch):
    monkeypatch.setattr(document, "LARGE_NETWORK_EDGES", 10)
    user.open_example("iris")
    edges, threads, make_plan = user.network.edges(), set(), document.make_schedule
    monkeypatch.setattr(
        document, "make_schedule", lambda net: threads.add(threading.current_thread()) or make_plan(net)
    )
    user.click("h1")
    user.keys("Delete")
    assert len(user.canvas.scene.edge_slots) == len(edges) - 7
    user.keys("Ctrl+Z")
    assert user.network.edges() == edges
    assert threads and threading.main_thread() not in threads


def test_views_hear_changes_in_order_even_when_one_makes_another(user):
    user.open_example("iris")
    document, heard = user.document, []
    document.changed.connect(lambda change: change & Change.STRUCTURE and document.emit_inspection_changed())
    document.changed.connect(heard.append)
    user.keys("N")
    assert heard[0] & Change.STRUCTURE and Change.INSPECTION in heard[1:]


def test_a_job_that_panics_still_ends(user):
    class Panic(BaseException):
        pass

    def job(_):
        raise Panic("in a library")

    task = Worker(user.window)
    with user.qtbot.captureExceptions() as faults, user.qtbot.waitSignal(task.finished):
        task.start_thread(job)
    assert "in a library" in str(faults[0][1])


def test_save_asks_when_the_file_has_changed_on_disk(user, tmp_path):
    path = tmp_path / "shared.nloom"
    user.open_example("iris")
    registry.save(user.document.project, path)
    user.drop_file(path)
    theirs = registry.load(path)
    theirs.description = "Written in another window"
    registry.save(theirs, path)
    user.keys("N")
    user.when_asked("Cancel")
    user.keys("Ctrl+S")
    assert registry.load(path).description == theirs.description and user.document.is_modified
    user.when_asked("Overwrite")
    user.keys("Ctrl+S")
    assert len(registry.load(path).network) == len(user.network)
    user.keys("N", "Ctrl+S")  # Its own save is no reason to ask.
    assert not user.document.is_modified
