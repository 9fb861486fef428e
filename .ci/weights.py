"""Fetches the embedded model's weights, and exits with 75 if they cannot be had."""

import sys

from huggingface_hub import snapshot_download

from tachava.models.roster import EMBEDDED

try:
    snapshot_download(EMBEDDED.removeprefix("local:"), allow_patterns=["model.safetensors"])
except Exception as error:
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
    sys.exit(75)
