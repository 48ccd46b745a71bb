"""Where the checkout is. Several folders have a conftest, so tests import from none."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
