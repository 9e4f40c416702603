import gc
import weakref

from neuroloom.engine.caching import Cache, weak_cache


class Thing:
    pass


def test_a_value_lasts_until_its_key_changes():
    cache, counter = Cache(), iter(range(9))
    calls = [("a", [1]), ("b", [1]), ("a", [1]), ("a", [2]), ("a", [1])]
    assert [cache.fetch(name, key, lambda: next(counter)) for name, key in calls] == [0, 1, 0, 2, 3]
    assert [cache.has_changed("c", key) for key in (None, None, 1, 1)] == [True, False, True, False]


def test_a_weak_cache_lets_go_of_a_value_with_its_owner():
    make, owner = weak_cache(lambda _: Thing()), Thing()
    value = weakref.ref(make(owner))
    assert make(owner) is value()
    del owner
    gc.collect()
    assert value() is None
