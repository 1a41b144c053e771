"""`python -m wireloom` is the `wireloom` command."""

from .cli import main

if __name__ == "__main__":
    main()
