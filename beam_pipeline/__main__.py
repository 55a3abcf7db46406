import sys

from beam_pipeline.cli.main import main

sys.exit(main())
