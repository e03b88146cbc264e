import pytest

import corate
from tests.model.logs import shop
from tests.storage.serving import s3, s3_server  # noqa: F401


@pytest.fixture(scope="session")
def model():
    return corate.fit(shop())


@pytest.fixture
def out(model, tmp_path):
    model.save(tmp_path / "out")
    return tmp_path / "out"
