"""The program's entry."""

import sys


def main() -> None:
    if sys.argv[1:] == ["lsp"]:  # The editor waits for this one, and it needs no command line.
        from chatledger import lsp

        lsp.start()
    else:
        from chatledger import cli

        cli.main()


if __name__ == "__main__":
    main()
