"""The facade that every front end uses. It knows no LSP, terminal or editor."""

from chatledger.ledger.facade import LedgerService, default_path
from chatledger.ledger.telemetry import Telemetry

__all__ = ["LedgerService", "Telemetry", "default_path"]
