"""Where a model's files are, and fetching them from Hugging Face."""

import os
import platform
import re
from importlib.util import find_spec
from pathlib import Path

from truemem.errors import InputError
from truemem.files import private_folder

TOKENIZER = "tokenizer.json"

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


def missing_extra() -> str | None:
    if all(map(find_spec, _LIBRARIES)):
        return None
    return "its libraries are not installed. Install truemem again with the extra `embeddings`"


def model_folder(model: str, models: Path) -> Path:
    # A relative path would name another folder in each project.
    if model.startswith(("~/", "~\\")):
        return Path.home() / model[2:]
    if Path(model).is_absolute():
        return Path(model)
    if not _HUB_NAME.fullmatch(model):
        raise InputError(
            "embeddingModel is not a model. Set it to owner/name on Hugging Face, or to a folder's full path"
        )
    return models / model.replace("/", "--")


def find_weights(folder: Path) -> Path | None:
    """The ONNX file of a complete model."""
    if not (folder / TOKENIZER).is_file():
        return None
    return next((folder / name for name in _weight_names() if (folder / name).is_file()), None)


def fetch(model: str, models: Path) -> tuple[Path, Path]:
    """The tokenizer and the weights. The network is used only if they are not here yet."""
    folder = model_folder(model, models)
    weights = find_weights(folder)
    if weights is None:
        if not _HUB_NAME.fullmatch(model):
            raise InputError(f"{folder} holds no model. Put {TOKENIZER} and model.onnx there, or change embeddingModel")
        private_folder(models)
        weights = _download(model, folder)
    return folder / TOKENIZER, weights


def _download(model: str, folder: Path) -> Path:
    # The library reads these when it is imported.
    os.environ.update(
        HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_UPDATE_CHECK="1", HF_XET_CACHE=str(folder.with_name(".xet"))
    )
    from huggingface_hub import HfApi, hf_hub_download

    try:
        published = HfApi().list_repo_files(model)
        name = next((name for name in _weight_names() if name in published), None)
        if name and TOKENIZER in published:
            hf_hub_download(model, TOKENIZER, local_dir=folder)
            return Path(hf_hub_download(model, name, local_dir=folder))
    # The hub's client, its HTTP library and the disk each have their own errors.
    except Exception as error:
        raise InputError(
            f"{model} could not be downloaded ({type(error).__name__}). "
            "Check the network and embeddingModel, then run `truemem embed`"
        ) from error
    raise InputError(f"{model} has no ONNX weights or no {TOKENIZER}. Convert it, and set embeddingModel to the folder")


def _weight_names() -> tuple[str, ...]:
    """The names of weight files, smallest first, as Xenova and sentence-transformers name them."""
    tuned = "qint8_arm64" if platform.machine().lower() in ("arm64", "aarch64") else "quint8_avx2"
    return "onnx/model_quantized.onnx", f"onnx/model_{tuned}.onnx", "onnx/model.onnx", "model.onnx"
