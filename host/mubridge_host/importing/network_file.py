"""The user's network file, as one self-contained member of a bundle."""

import hashlib
from pathlib import Path

from mubridge.bundle import MAX_UNPACKED_BYTES
from mubridge.decoders.imported_runtimes import ONNX_FILE, RUNTIMES, has_external_data
from mubridge.errors import MubridgeError

_LARGEST_BYTES = MAX_UNPACKED_BYTES - 2**22  # the rest is for the bundle's other members


def read_network(path: Path) -> tuple[str, bytes, str]:
    """The bundle member's name, its content, and the file's hash."""
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Give an .onnx or .tflite file.")
    member = f"model{path.suffix.lower()}"
    if member not in RUNTIMES:
        raise MubridgeError(
            f"{path} is not an .onnx or .tflite file. Export the network as one, with "
            "torch.onnx.export or TensorFlow's TFLiteConverter."
        )
    _check_size(path, path.stat().st_size)
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if member == ONNX_FILE and has_external_data(content):
        content = _with_external_data(path)
        _check_size(path, len(content))
    return member, content, sha256


def _check_size(path: Path, size: int) -> None:
    if not 0 < size <= _LARGEST_BYTES:
        raise MubridgeError(
            f"{path} holds {size:,} bytes, and a bundle takes a network of up to "
            f"{_LARGEST_BYTES >> 20} MiB. Export it again, smaller or quantised if need be."
        )


def _with_external_data(path: Path) -> bytes:
    import onnx

    try:
        weights = onnx.load(path, load_external_data=False).graph.initializer
        names = {
            entry.value
            for each in weights
            for entry in each.external_data
            if entry.key == "location"
        }
        _check_size(path, sum((path.parent / name).stat().st_size for name in names) or 1)
        return onnx.load(path).SerializeToString()
    except MubridgeError:
        raise
    except Exception as error:  # onnx, protobuf and the file system share no narrower base
        raise MubridgeError(
            f"{path} keeps its weights in another file, which cannot be read: "
            f"{str(error).rstrip('.')}. Put the file that was exported with it in the same folder."
        ) from error
