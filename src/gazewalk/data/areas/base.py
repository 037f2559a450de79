"""What every kind of area offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from gazewalk.arrays import Bools
from gazewalk.data.scanpaths import Scanpaths


class Areas(ABC):
    """Areas of interest for each image. `read_areas`, `label_areas` and `column_areas` make them."""

    @abstractmethod
    def on(self, image: str, data: Scanpaths) -> Iterator[tuple[str, Bools]]:
        """Each of an image's areas in order, with whether each fixation of these trials on it lies inside."""
