"""Flashlight's own results on every backend. LAYERLINE_EXHAUSTIVE=1 takes all of them, in place of a subset."""

import os

import numpy as np
import pytest

import layerline
from support import CASES, DATA, assert_matches

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::layerline.ImportNote")]

SUBSET = """
    net_conv_glu net_conv_lm net_recurrent pd_all c2_same ac_stride tds_streaming adaptivee bn_two_axes m_same a_same
    elu r6 pr_per_row lg ht t sh_beta lsm rnn_deep gru lstm res_projection tr_causal cfr_short_context posemb sinposemb
    saug_eval pc ln_02 c_same_stride3
"""
CHOSEN = list(CASES) if os.environ.get("LAYERLINE_EXHAUSTIVE") else SUBSET.split()


def keywords(names):
    lines = (line for name in names for line in (DATA / "cases" / f"{name}.arch").read_text().splitlines())
    return {line.split()[0] for line in lines if line.strip()}


def test_the_subset_has_every_keyword():
    assert keywords(SUBSET.split()) == keywords(CASES)


@pytest.mark.parametrize("name", CHOSEN)
def test_a_case_matches_flashlight(name, backend):
    model = layerline.load(DATA / "cases" / f"{name}.bin", CASES[name]["dialect"])
    arrays = np.load(DATA / "cases" / f"{name}.npz")
    assert_matches(layerline.compile(model, backend)(arrays["x"]), arrays["y"])
