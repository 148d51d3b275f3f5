"""The process that holds the model: `python -m truemem.search.embeddings.worker MODEL MODELS_FOLDER`.

It reads and writes one JSON message a line. It ends with its input, so it cannot outlive its parent.
"""

import os
import signal
import sys
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from queue import PriorityQueue

import msgspec

from truemem.errors import InputError
from truemem.search.embeddings.model_files import fetch

_MAX_TOKENS = 256
# A model cuts a language that it does not know into scraps: under 3 bytes a token, against 4 or more.
_SUPPORTED_BYTES_PER_TOKEN = 3.2


class EmbedRequest(msgspec.Struct, array_like=True, order=True):
    priority: int
    key: int
    text: str


class WorkerReady(msgspec.Struct, tag=True):
    fingerprint: int
    dimensions: int


class WorkerFault(msgspec.Struct, tag=True):
    reason: str


class Embedding(msgspec.Struct, tag=True):
    key: int
    vector: bytes
    #: The model seems to know the text's language. If not, all text in that language looks alike to it.
    supported: bool


#: The first reply is ready or a fault. After that there is one embedding for each request.
WorkerReply = WorkerReady | WorkerFault | Embedding


class Model:
    def __init__(self, tokenizer_file: Path, weights: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._special_tokens = len(self._tokenizer.encode("").ids)
        # A piece from the middle is enough to tell one model from another.
        with weights.open("rb") as file:
            file.seek(weights.stat().st_size // 2)
            self.fingerprint = zlib.crc32(file.read(1 << 16))
        self.dimensions = len(self.embed("warm up")[0])

    def embed(self, text: str) -> tuple[bytes, bool]:
        """The mean of the token vectors as signed bytes, and whether the model seems to know the language.

        Texts go one at a time: a quantised model's answer would otherwise depend on the rest of the batch.
        """
        import numpy as np

        data = text.encode("utf-8", "replace")
        ids = np.array([self._tokenizer.encode(data.decode()).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0)
        scaled = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
        return scaled.tobytes(), len(data) + 1 >= _SUPPORTED_BYTES_PER_TOKEN * (ids.size - self._special_tokens)


def _load(name: str, models: Path) -> Model:
    tokenizer, weights = fetch(name, models)
    try:
        return Model(tokenizer, weights)
    except ImportError as error:
        raise InputError(
            f"its library {error.name} cannot be loaded. Install truemem again with the extra `embeddings`"
        ) from error
    # Neither library has a common root for its errors.
    except Exception as error:
        raise InputError(
            f"the model in {tokenizer.parent} cannot be loaded ({type(error).__name__}). "
            "Delete or replace that folder, then run `truemem embed`"
        ) from error


def _read_requests(requests: PriorityQueue[EmbedRequest]) -> None:
    try:
        for line in sys.stdin.buffer:
            requests.put(msgspec.json.decode(line, type=EmbedRequest))
    finally:
        os._exit(0)


def _replies(requests: PriorityQueue[EmbedRequest], name: str, models: Path) -> Iterator[WorkerReply]:
    try:
        model = _load(name, models)
    except InputError as error:
        # A path may hold lone surrogates, which msgspec refuses.
        yield WorkerFault(str(error).encode("utf-8", "replace").decode())
        return
    yield WorkerReady(model.fingerprint, model.dimensions)
    while True:
        request = requests.get()
        yield Embedding(request.key, *model.embed(request.text))


def main() -> None:
    os.umask(0o077)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Replies get a descriptor of their own, so that nothing a library prints can pass for one.
    replies = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    # On Windows, loading NumPy's libraries hangs while another thread waits on standard input.
    import numpy  # noqa: F401

    requests: PriorityQueue[EmbedRequest] = PriorityQueue()
    threading.Thread(target=_read_requests, args=(requests,)).start()
    try:
        for reply in _replies(requests, sys.argv[1], Path(sys.argv[2])):
            print(msgspec.json.encode(reply).decode(), file=replies)
    finally:
        # An ordinary exit would wait for the reader.
        os._exit(1)


if __name__ == "__main__":
    main()
