"""Public data is no part of the project. Tests that read it skip where it is absent."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("PUBLIC_DATA") or ROOT.parent / "shared" / "data")
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set PUBLIC_DATA to the data's folder")
