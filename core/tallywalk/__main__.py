"""`python -m tallywalk`."""

from tallywalk.cli import main

if __name__ == "__main__":
    main()
