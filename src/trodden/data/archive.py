"""The model file: a zip of one JSON document and plain arrays. Reading one runs no code."""

import json
import zipfile
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.errors import InputError
from trodden._core.files import PathLike, replacing

FORMAT_VERSION = 1
_DOCUMENT = "model.json"


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Save nested dicts and lists whose leaves are JSON values, arrays or CSR matrices."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def stored(value: Any) -> Any:
            if sparse.issparse(value):
                return {"$csr": [value.data, value.indices, value.indptr, value.shape]}
            if not isinstance(value, np.ndarray | np.generic):
                raise TypeError(f"{type(value).__name__} cannot be saved in a model file")
            if value.ndim == 0:
                return value.item()
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {"$array": name}

        document = {"format": "trodden", "format_version": FORMAT_VERSION, **content}
        archive.writestr(_DOCUMENT, json.dumps(document, default=stored, allow_nan=False))


def read_archive(path: PathLike) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:

            def restored(value: dict[str, Any]) -> Any:
                if "$array" in value:
                    with archive.open(value["$array"]) as member:
                        return np.lib.format.read_array(member, allow_pickle=False)
                if "$csr" in value:
                    *arrays, shape = value["$csr"]
                    matrix = sparse.csr_array(tuple(arrays), shape=tuple(shape))
                    matrix.check_format(full_check=True)
                    return matrix
                return value

            text = archive.read(_DOCUMENT)
            version = json.loads(text)["format_version"]
            content = json.loads(text, object_hook=restored) if version <= FORMAT_VERSION else None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
    if content is None:
        raise InputError(f"{path}: a newer trodden wrote this model (format {version}); upgrade")
    return dict(content)


def damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(f"{path}: not a trodden model, or a damaged one ({error})")
