import sys

from tide_operator.cli import main

sys.exit(main())
