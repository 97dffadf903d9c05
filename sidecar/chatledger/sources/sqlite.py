"""Queries another program's SQLite file, without locking it for long or leaving files beside it."""

from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from chatledger.model.errors import BusyError, InvalidInputError


def rows(path: Path, query: str, *values: Any) -> list[Any]:
    # Where a database has no WAL, even a read-only connection may create one.
    is_in_use = any(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-journal"))
    uri = f"{path.absolute().as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
    try:
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(uri, flags=flags)) as db:
            db.set_busy_timeout(200)
            return db.execute(query, values).fetchall()
    except apsw.BusyError:
        raise BusyError("another program has locked the database") from None
    except (apsw.Error, UnicodeDecodeError):
        raise InvalidInputError("the database has a form that chatledger does not know") from None
