"""Runs the `gbdt` command as `python -m gbdt`."""

from gbdt._cli import command

if __name__ == "__main__":
    command()
