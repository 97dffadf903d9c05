"""The language server: the only package that knows LSP."""

import gc


def start() -> None:
    gc.disable()  # Collecting would only slow the imports: the objects that they make all stay.
    from chatledger.lsp.server import serve

    gc.freeze()
    gc.enable()
    serve()
