"""`python -m coinclust` is the `coinclust` command."""

from coinclust.cli import run_program

if __name__ == "__main__":
    run_program()
