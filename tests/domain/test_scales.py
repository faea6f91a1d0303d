import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.scales import SCALES


@pytest.mark.parametrize(
    ("scale", "indices"),
    [
        ("cn-2012", {0: 0, 35: 50, 36: 52, 60: 82, 61: 83, 76: 102, 900: 500}),
        ("cn-2026", {35: 50, 35.4: 50, 36: 52, 60: 100, 61: 101, 76: 115}),
        ("us-2024", {9.05: 50, 9.1: 51, 12.0: 56, 35.49: 100, 35.5: 101, 400: 649}),
        ("in-naqi", {30: 50, 60: 100, 75: 150, 250: 400, 380: 500, 900: 500}),
        ("eu-2024", {20: None}),
    ],
)
def test_sub_indices(scale, indices):
    assert {pm25: SCALES[scale].sub_index(pm25) for pm25 in indices} == indices


@pytest.mark.parametrize(
    ("scale", "levels"),
    [
        ("cn-2012", {0: 1, 35: 1, 35.1: 2, 75: 2, 250: 5, 251: 6, 2000: 6}),
        ("cn-2026", {35.4: 1, 35.5: 2, 60.4: 2, 61: 3}),
        ("us-2024", {9.05: 1, 9.1: 2, 35.49: 2, 35.5: 3, 225.5: 6}),
        ("in-naqi", {30: 1, 31: 2, 121: 5, 251: 6}),
        ("eu-2024", {5: 1, 5.1: 2, 15: 2, 50.1: 4, 141: 6}),
    ],
)
def test_levels(scale, levels):
    assert {pm25: SCALES[scale].level(pm25) for pm25 in levels} == levels


@given(st.sampled_from(["cn-2012", "cn-2026", "us-2024"]), st.integers(0, 6000))
def test_level_and_sub_index_agree(name, tenths):
    scale, pm25 = SCALES[name], tenths / 10
    assert scale.level(pm25) == 1 + sum(scale.sub_index(pm25) > top for top in scale.indices[:5])


@given(st.sampled_from(["cn-2012", "cn-2026", "us-2024", "in-naqi"]), st.floats(0, 2000))
def test_worse_air_never_lowers_the_index(name, pm25):
    assert SCALES[name].sub_index(pm25) <= SCALES[name].sub_index(pm25 + 0.3)
