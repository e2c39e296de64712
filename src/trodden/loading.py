"""Opening a model file, whichever half wrote it."""

from trodden._core.errors import InputError
from trodden._core.files import PathLike
from trodden.data.archive import damaged, read_archive
from trodden.exact import ExactFit

_KINDS = {"exact": ExactFit}


def load(path: PathLike) -> ExactFit:
    """Open a model that `Fit.save` wrote. Nothing in the file is ever run."""
    content = read_archive(path)
    try:
        return _KINDS[content["kind"]].restore(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
