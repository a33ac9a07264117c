from hypothesis import given
from hypothesis import strategies as st

from ebbtide.watchers.fairqueue import MOST_URGENT_IN_A_ROW, FairQueue
from ebbtide.watchers.resources import Key


def drained(queue):
    return [queue.pop() for _ in range(len(queue))]


def test_a_namespace_waits_for_one_key_of_a_busy_one():
    queue = FairQueue()
    for number in range(2000):
        queue.add(Key("noisy", str(number)))
    queue.add(quiet := Key("quiet", "a"))
    assert drained(queue).index(quiet) == 1


def test_urgent_keys_go_first_but_starve_nobody():
    queue = FairQueue()
    queue.add(resync := Key("quiet", "a"))
    for number in range(100):
        queue.add(Key("noisy", str(number)), urgent=True)
    assert drained(queue).index(resync) == MOST_URGENT_IN_A_ROW


def test_a_waiting_key_can_become_urgent_but_loses_no_urgency():
    queue = FairQueue()
    for name, urgent in ("a", False), ("b", False), ("b", True), ("b", False):
        queue.add(Key("ns", name), urgent=urgent)
    assert [key.name for key in drained(queue)] == ["b", "a"]


@given(st.lists(st.builds(Key, st.sampled_from("abc"), st.sampled_from("vwxyz"))))
def test_each_key_comes_once_and_in_its_namespaces_order(keys):
    queue = FairQueue()
    for key in keys:
        queue.add(key)
    served = drained(queue)
    for namespace in "abc":
        own = [key for key in dict.fromkeys(keys) if key.namespace == namespace]
        assert [key for key in served if key.namespace == namespace] == own
