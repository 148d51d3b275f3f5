"""The real embedding model, downloaded once into the checkout's .cache/."""

import os
from functools import cache
from pathlib import Path

import pytest

from truemem.config import Settings
from truemem.errors import InputError
from truemem.search.embeddings.model_files import fetch, missing_extra

MODELS = Path(__file__).resolve().parents[2] / ".cache" / "models"


def real_model_folder():
    """Skips the test if the model cannot be had, except in CI, where that is a failure."""
    folder, reason = _fetched()
    if reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no embedding model: {reason}")
    return folder


@cache
def _fetched():
    if reason := missing_extra():
        return None, reason
    try:
        return fetch(Settings().embedding_model, MODELS)[0].parent, None
    except InputError as error:
        return None, str(error)
