"""The server is run.js's, which passes its URL."""

import os

import pytest
from reference import TOLERANCE

largest_differences = {}


@pytest.fixture(scope="session")
def url():
    return os.environ["CONFORMANCE_URL"]


@pytest.fixture
def assert_close(request):
    """Compares two lists of logprobs, and keeps each test's largest difference for the summary."""

    def compare(actual, expected):
        differences = [abs(ours - theirs) for ours, theirs in zip(actual, expected, strict=True)]
        assert differences and all(difference < TOLERANCE for difference in differences), (actual, expected)
        largest_differences[request.node.name] = max(largest_differences.get(request.node.name, 0), *differences)

    return compare


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("largest difference in a logprob")
    for name, difference in largest_differences.items():
        terminalreporter.line(f"{difference:.1e}  {name}")
