"""Fetches the weights of SmolLM2, or of the embedding model. Exits with 75 if it cannot."""

import sys

from huggingface_hub import snapshot_download

from tachava.models.local import embedding
from tachava.models.role_models import EMBEDDED_SMALL

try:
    if sys.argv[1:] == ["embeddings"]:
        snapshot_download(embedding.DEFAULT, allow_patterns=list(embedding.FILES))
    else:
        snapshot_download(
            EMBEDDED_SMALL.removeprefix("local:"), allow_patterns=["model.safetensors"]
        )
except Exception as error:
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
    sys.exit(75)
