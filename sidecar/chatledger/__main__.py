"""The program's entry."""

import gc
import sys


def main() -> None:
    gc.set_threshold(50_000)  # Decoding JSON makes many objects, and no cycles.
    if sys.argv[1:] == ["lsp"]:  # Skip loading click, so that the sidecar starts sooner.
        from chatledger import lsp

        lsp.start()
    elif sys.argv[1:] == ["--import-worker"]:
        from chatledger.ledger.write import import_worker

        import_worker.serve()
    else:
        gc.disable()  # The objects that the imports make all stay, so no collection need visit them.
        from chatledger import cli

        gc.freeze()
        gc.enable()
        try:
            cli.main()
        finally:
            gc.freeze()  # Python would search every object for cycles as it exits.


if __name__ == "__main__":
    main()
