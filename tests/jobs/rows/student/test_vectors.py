import os
import sys
from pathlib import Path

import pytest

from tachava.jobs.rows.student.vectors import vectors
from tachava.models.local import embedding

# Looked for on import, before the tests are given a home folder of their own.
HUB = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"), "hub")
FETCHED = next(HUB.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*/onnx/model.onnx"), None)
KNOWN = ["my card was stolen", "my order is late"]


@pytest.fixture(autouse=True)
def _unloaded():
    embedding._loaded.cache_clear()
    yield
    embedding._loaded.cache_clear()


def nearest(text):
    vector = vectors().of
    return max(range(len(KNOWN)), key=lambda place: vector(KNOWN[place]) @ vector(text))


@pytest.mark.skipif(not FETCHED, reason="the embedding model has not been fetched")
def test_the_model_finds_a_row_that_means_the_same_in_other_words(monkeypatch):
    monkeypatch.setenv(embedding.VARIABLE, str(FETCHED.parents[1]))
    assert vectors().lacks is None
    assert nearest("a thief took the visa, and it is too late") == 0
    assert nearest("the parcel has not arrived " * 2000) == 1


def test_without_the_extra_rows_are_compared_by_their_words_and_it_is_named(monkeypatch):
    monkeypatch.delenv(embedding.VARIABLE)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert '".[embeddings]"' in vectors().lacks
    assert (nearest("LATE order"), vectors().of("").max()) == (1, 0)


def test_a_model_that_cannot_be_had_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv(embedding.VARIABLE, str(tmp_path))
    assert "cannot be had" in vectors().lacks
