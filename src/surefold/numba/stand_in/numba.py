"""What `import numba` finds in a child of a process that has called `surefold.numba.install`."""

import sys

from surefold.numba import install

del sys.modules[__name__]
install()
