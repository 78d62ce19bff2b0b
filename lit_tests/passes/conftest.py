"""Marks these tests slow for pytest: there is one for each pass, and each takes about a second."""

import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.slow)
