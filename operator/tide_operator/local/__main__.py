"""`python -m tide_operator.local PROGRAM...` fetches what is missing, and prints a PATH that starts with them."""

import os
import sys

from tide_operator.local import LocalError, program
from tide_operator.local.programs import cache_directory

try:
    directories = {program(name).parent for name in sys.argv[1:]}
except LocalError as error:
    sys.exit(f"error: {error}")
# Fetched programs go first: a system folder may hold the very copy that would not do.
ordered = sorted(directories, key=lambda directory: (not directory.is_relative_to(cache_directory()), directory))
print(os.pathsep.join([*map(str, ordered), *os.get_exec_path()]))
