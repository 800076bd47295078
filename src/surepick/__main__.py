"""`python -m surepick`."""

from surepick.cli import main

if __name__ == "__main__":
    main()
