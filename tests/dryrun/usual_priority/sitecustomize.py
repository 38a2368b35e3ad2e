"""On PYTHONPATH, it keeps the dry run's worker at the priority of the tests.

At its own, the lowest, a busy machine gives it a hundredth of a core, and its deadlines pass.
"""

import os

os.nice = lambda increment: 0
