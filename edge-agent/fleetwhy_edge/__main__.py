import sys

from fleetwhy_edge.cli import main

sys.exit(main())
