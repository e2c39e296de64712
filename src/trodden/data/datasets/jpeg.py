"""Images that are stored as JPEG bytes."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.errors import InputError
from trodden._core.extras import optional
from trodden.data.datasets.stacking import Stored


@dataclass(frozen=True)
class Jpegs:
    """An array of pixels whose rows are decoded when they are read."""

    where: str
    encoded: Stored
    image_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.encoded.shape[0], *self.image_shape)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        optional("PIL", "formats", self.where)
        from PIL import Image

        images = []
        for row, encoded in enumerate(self.encoded[rows], rows.start or 0):
            try:
                # Of Pillow's other formats, some start programs.
                image = Image.open(io.BytesIO(encoded), formats=["JPEG"])
                if image.size[::-1] != self.image_shape[:2]:
                    raise ValueError(f"it is {image.height} by {image.width}")
                images.append(np.asarray(image).reshape(self.image_shape))
            except (OSError, ValueError, Image.DecompressionBombError) as error:
                raise InputError(
                    f"{self.where}, row {row}: not a whole JPEG image of the shape "
                    f"{self.image_shape}"
                ) from error
        return np.stack(images)
