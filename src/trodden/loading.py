"""Opening a model file, whichever half wrote it."""

import os
from importlib import import_module
from typing import Any

from trodden._core.errors import InputError
from trodden._core.files import PathLike
from trodden.data.archive import damaged, read_archive
from trodden.model.fit import Fit

_KINDS = {  # each is imported only when needed
    "exact": ("exact", "ExactFit"),
    "routes": ("exact.routes.fit", "RouteFit"),
    "neural": ("neural", "NeuralFit"),
}


def load(path: PathLike) -> Any:
    """Open a model that `Fit.save` wrote. Nothing in the file is ever run."""
    content = read_archive(path)
    try:
        module, name = _KINDS[content["kind"]]
        return getattr(import_module(f"trodden.{module}"), name).restore(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from error


def as_fit(model: Any) -> Any:
    """From a fit, or the path of a model file."""
    fit = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(fit, Fit):
        raise InputError(f"expected a fit or the path of a model; got {type(fit).__name__}")
    return fit
