import pytest

from tests.fuzz.campaign import fuzz
from tests.fuzz.running import find_fault
from tests.fuzz.shrinking import report, shrink
from verglas.analysis.points_to import PointsTo


def test_generated_programs_match_torchscript():
    counts = fuzz(24, 0, lambda case, fault: pytest.fail(report(*shrink(case, fault))))
    assert counts["programs"] >= 22
    assert counts["steps that raise"] < counts["steps"] / 5


class Caught(Exception):
    pass


def assert_caught(monkeypatch, owner, name, broken, seed):
    def stop(case, fault):
        raise Caught(case)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        with pytest.raises(Caught) as caught:
            fuzz(200, seed, stop)
    assert find_fault(*caught.value.args) is None


def test_a_broken_alias_rule_is_caught(monkeypatch):
    """The analysis is made to believe that a view is new memory."""
    follow_schema = PointsTo._operator

    def forget_views(self, op, sets):
        if op.call.operator.is_view:
            for result in op.results:
                self.flow.add(sets[result], result)
        else:
            follow_schema(self, op, sets)

    assert_caught(monkeypatch, PointsTo, "_operator", forget_views, 1)


def test_forgetting_that_python_sets_slots_is_caught(monkeypatch):
    assert_caught(monkeypatch, PointsTo, "_admit", lambda *_: None, 5)
