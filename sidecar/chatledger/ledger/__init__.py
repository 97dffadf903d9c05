"""The facade that every front end uses. It knows no LSP, terminal or editor."""

from chatledger.ledger.facade import Ledger, default_path

__all__ = ["Ledger", "default_path"]
