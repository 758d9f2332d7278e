import sys

from drkm4mc.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
