"""What becomes of a test whose rig, such as a virtual screen or a database, is not installed."""

import os

import pytest


def missing(reason):
    """Skip the test. CI sets RBNC_REQUIRE_RIGS, and there it fails."""
    if os.environ.get("RBNC_REQUIRE_RIGS"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
