"""`python -m kofn`."""

import sys

from kofn.cli import main

sys.exit(main())
