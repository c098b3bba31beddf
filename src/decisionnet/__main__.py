"""The command, as ``python -m decisionnet``."""

from decisionnet.cli.main import main

if __name__ == "__main__":
    main()
