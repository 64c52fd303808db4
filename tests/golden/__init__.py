"""Released model files, which every later version must load, and their test rows."""

import numpy as np
import pandas as pd

_ROW_INDICES = np.arange(400)
ROWS = pd.DataFrame(
    {
        "x": np.where(_ROW_INDICES % 9 == 0, np.nan, _ROW_INDICES / 7),
        "few": np.array(list("abcde"))[_ROW_INDICES % 5],
        "many": (_ROW_INDICES * 7 % 40).astype(str),
    }
)
