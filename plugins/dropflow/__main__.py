import sys

from dropflow.cli import main

sys.exit(main())
