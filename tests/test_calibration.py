"""A short, seeded run of benchmarks/calibration.py."""

from calibration import FACTORIES, UnscaledT, p_values, ranks


def test_ranks_are_uniform():
    assert p_values(ranks(FACTORIES["gjr_garch"], 60)).min() > 0.001


def test_a_planted_fault_is_found():
    assert p_values(ranks(FACTORIES["arch"], 60, errors=UnscaledT())).min() < 0.001
