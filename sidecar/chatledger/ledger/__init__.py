"""The facade that every front end uses. It knows no LSP, terminal or editor."""

from chatledger.ledger.facade import Ledger, default_path
from chatledger.ledger.telemetry import Telemetry

__all__ = ["Ledger", "Telemetry", "default_path"]
