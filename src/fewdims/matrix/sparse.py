"""Going away: use `blocks`."""

from .backends.csr import row_range as row_range
from .backends.csr import shifted as shifted
