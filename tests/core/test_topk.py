import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corate.core import topk
from corate.core.csr import Pattern
from corate.core.measures import MEASURES
from corate.core.packing import INDEX
from corate.core.topk import top_k
from tests import reference
from tests.core.rows import LEVELS, as_table, random_rows, search_for


def in_blocks(rng, rows):
    size = rng.integers(1, len(rows.ids) + 1)
    return [
        rows.between(first, first + size)
        for first in rng.permutation(range(0, len(rows.ids), size))
    ]


def assert_same(found, expected):
    table = as_table(found, found.similarity)
    assert {row: list(near) for row, near in table.items()} == {
        row: [other for other, _ in near] for row, near in expected.items()
    }
    assert found.similarity == pytest.approx(
        [s for near in expected.values() for _, s in near], abs=1e-8
    )


@pytest.mark.parametrize("measure", MEASURES)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_top_k_equals_reference(measure, seed):
    rng = np.random.default_rng(seed)
    width, density = [(8, 0.5), (30, 0.3), (400, 0.01)][rng.integers(3)]
    rows = random_rows(rng, rng.integers(20, 70), width, density, LEVELS[rng.integers(len(LEVELS))])
    k, shrinkage, overlap = rng.integers(1, 9), rng.choice([0, 5]), rng.integers(1, 3)
    search = search_for(rows, measure, k, shrinkage=shrinkage, min_overlap=overlap)
    search = replace(search, block_size=rng.choice([0, 200]))
    found = top_k(rows, in_blocks(rng, rows), search)
    table = as_table(rows)
    assert_same(found, reference.nearest(table, measure, k, shrinkage, overlap))
    pairs = zip(found.per_entry(found.ids), found.indices, strict=True)
    assert list(found.overlap) == [len(table[a].keys() & table[b].keys()) for a, b in pairs]


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_panels_tiles_and_long_rows_give_one_result(monkeypatch, measure):
    rows = random_rows(np.random.default_rng(0), 150, 900, 0.45, [1, 2, 3, 4, 180])
    whole = top_k(rows, [rows], search_for(rows, measure, 5))
    monkeypatch.setattr(topk, "_PANEL_GAIN", 0)
    monkeypatch.setattr(topk, "_tile_rows", lambda *_: 70)
    tiled = top_k(rows, [rows], search_for(rows, measure, 5))
    assert whole.overlap.max() > 255
    assert as_table(whole, whole.overlap) == as_table(tiled, tiled.overlap)
    assert whole.similarity == pytest.approx(tiled.similarity)


def test_long_and_short_queries_take_their_own_loops_over_many_columns():
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 40, 70_000, 0.1, [1, 2, 3, 4, 5])
    rows = rows.where(rng.random(rows.size) < rows.per_entry(rng.choice([0.02, 1], 40)))
    search = search_for(rows, "cosine", 5)
    assert 5 < topk._suit_dense(rows, search).sum() < 35
    assert_same(
        top_k(rows, in_blocks(rng, rows), search), reference.nearest(as_table(rows), "cosine", 5)
    )


def test_sums_too_large_for_the_dense_loop_are_right():
    rows = random_rows(np.random.default_rng(0), 3, 200_000, 1, [179, 180])
    found = top_k(rows, [rows], search_for(rows, "cosine", 2))
    assert_same(found, reference.nearest(as_table(rows), "cosine", 2))


def test_excluded_candidates_give_way_to_the_next():
    rows = random_rows(np.random.default_rng(0), 30, 10, 0.5, [1, 2, 3])
    ranked = reference.nearest(as_table(rows), "cosine", 4)
    barred = np.array([(a, b) for a, near in ranked.items() for b in (a, near[0][0])])
    found = top_k(
        rows, [rows], search_for(rows, "cosine", 3), Pattern.from_pairs(rows.ids, *barred.T)
    )
    assert_same(found, {a: near[1:] for a, near in ranked.items()})


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_capped_search_is_repeatable_and_its_similarities_are_exact(measure):
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 120, 20, 0.4, [1, 2, 3, 4, 5])
    search, table = search_for(rows, measure, 3, max_raters=20), as_table(rows)
    found, again = (top_k(rows, blocks, search) for blocks in ([rows], in_blocks(rng, rows)))
    assert as_table(found, found.ticks) == as_table(again, again.ticks)
    assert list(found.indices) != list(top_k(rows, [rows], replace(search, max_raters=0)).indices)
    pairs = list(zip(found.per_entry(found.ids), found.indices, strict=True))
    exact = [reference.similarity(measure, table[a], table[b], 0, 20) for a, b in pairs]
    assert found.similarity == pytest.approx(exact, abs=1e-8)
    assert list(found.overlap) == [len(table[a].keys() & table[b].keys()) for a, b in pairs]


def test_blocks_come_back_from_transit_as_they_were():
    rows = random_rows(np.random.default_rng(0), 9, 70_000, 0.01, LEVELS[1])
    copy = pickle.loads(pickle.dumps(rows))
    assert as_table(copy) == as_table(rows)
    assert (copy.ids.dtype, copy.codes.dtype) == (INDEX, np.uint8)


@pytest.mark.slow
def test_kernels_are_right_without_avx(request):
    command = [sys.executable, "-m", "pytest", "-q", "tests/core"]
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        [
            *command,
            "-k",
            "(cosine or pearson or knn) and not adjusted and not pearson_",
        ],
        cwd=request.config.rootpath,
        env=generic,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
