import sys
from pathlib import Path

from support.browser import browser, show  # noqa: F401

# The benchmarks are not installed; they are imported from the checkout.
sys.path.append(str(Path(__file__).parents[2]))
