"""The language server: the only package that knows LSP."""

import gc


def start() -> None:
    gc.disable()  # It takes a third of a second to load, and all that it makes stays.
    from chatledger.lsp.server import serve

    gc.freeze()
    gc.enable()
    serve()
