from PySide6.QtTest import QTest

from neuroloom.gui.panels.lessons import LessonsPanel
from support.user import LEFT, PLAIN


def test_the_gallery_as_it_opens_at_launch_lists_exercises_only_after_a_click_on_their_card(user, window):
    user.open_example("Iris flowers")
    window.commands.run("gallery")
    gallery = window.panel(LessonsPanel)
    shelf = gallery.lesson_grid
    assert shelf.isVisible() and not gallery.exercise_list.isVisible()
    shelf.scrollToItem(card := shelf.item(shelf.count() - 1))
    QTest.mouseClick(shelf.viewport(), LEFT, PLAIN, shelf.visualItemRect(card).center())
    assert gallery.exercise_list.isVisible()
