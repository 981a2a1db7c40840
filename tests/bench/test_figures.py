import pytest

from bench.figures import Figure, Target, percentile


@pytest.mark.parametrize(
    ("value", "target", "met"),
    [
        (150, Target("at most", 1.5), True),
        (151, Target("at most", 1.5), False),
        (40, Target("at least", 0.4), True),
        (39, Target("at least", 0.4), False),
        (99, Target("under", 1), True),
        (100, Target("under", 1), False),
        (99, Target("at most", 1.5, ceiling=100), True),
        (100, Target("at most", 1.5, ceiling=100), False),
        (100, None, None),
    ],
)
def test_a_figure_is_judged_against_its_baseline(value, target, met):
    assert Figure("a measure", value, "ms", "a baseline", 100, target).met is met


def test_a_percentile_is_an_observed_sample():
    assert [percentile(range(100, 0, -1), rank) for rank in (50, 95, 100)] == [50, 95, 100]
    assert percentile([7], 95) == 7
