import warnings

import pytest
from interface import study

import civlearn


@pytest.fixture(autouse=True)
def _no_numerical_warnings():
    """A user would see any of these on standard error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", civlearn.NotIdentifiedWarning)
        yield


@pytest.fixture
def table():
    return study.table()
