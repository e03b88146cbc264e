from functools import partial

import pytest

from corate.input import formats, scan_plan, text
from tests.input.reading import sources


@pytest.fixture
def load(local, tmp_path):
    return partial(sources, local, tmp_path)


@pytest.fixture
def tiny_batches(monkeypatch):
    """Several tasks, and a batch for every line or two."""
    monkeypatch.setattr(scan_plan, "LEAST_TASK_BYTES", 20)
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 8)
    monkeypatch.setattr(text, "READ_BYTES", 16)
