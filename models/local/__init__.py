"""The models that run in this process: the embedded chat model, and the embedding model."""
