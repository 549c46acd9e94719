"""Array types used in annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs cannot follow a dtype through arithmetic, so the first two names are for the reader.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]
Interval = tuple[float, float]
