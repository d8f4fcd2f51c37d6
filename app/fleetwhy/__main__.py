import sys

from fleetwhy.cli import main

sys.exit(main())
