"""The sources for Cline and Roo Code, and how their files are recognised."""

import os
import re
from dataclasses import replace
from pathlib import Path

from chatledger.sources.agents.cline import files, sessions, tasks
from chatledger.sources.source import MEMBERS, Source, beside

_LIST = re.compile(rb"\s*\[\s*\{")
_SHOWN = re.compile(rb'"type"\s*:\s*"say"|"say"\s*:\s*"(?:text|task)"')
_HISTORY = re.compile(rb'"(?:text|content)"\s*:\s*"<(?:task>\\n|user_message>\\n|explicit_instr)')
_AGENT = re.compile(rb'"agent"\s*:\s*"(?:lead|subagent|teammate)"')
_INPUT = re.compile(rb'"text"\s*:\s*"<user_input mode=')
_SESSION = re.compile(rb'\s*\{%s"(?:messages|updated_at)"\s*:' % MEMBERS)


def _is_task(head: bytes, path: Path) -> object:
    has_content = _LIST.match(head) and (_SHOWN.search(head) or _HISTORY.search(head))
    return has_content or path.name in (files.SHOWN, files.HISTORY)


def _is_session(head: bytes, path: Path) -> object:
    has_content = _SESSION.match(head) and (_AGENT.search(head[:1000]) or _INPUT.search(head))
    is_in_place = path.name == path.parent.name + files.MESSAGES
    return has_content or is_in_place or re.fullmatch(r"\d{13}_\w+\.messages\.json", path.name)


def _task_companions(path: str) -> list[str]:
    folder, separator, name = path.rpartition(os.sep)
    names = (files.SHOWN, files.HISTORY, files.ROO_ITEM)
    return [folder + separator + each for each in names if each != name and name in names[:2]]


SESSIONS = Source(
    id=tasks.CLINE,
    name="Cline",
    signature=_is_session,
    read=sessions.read,
    homes=(files.SESSIONS,),
    folder_of=files.session_workspace,
    companions=beside(files.MESSAGES, ".json"),
    ignores=files.is_index,
)
TASKS = Source(
    id=tasks.CLINE,
    name="Cline",
    signature=_is_task,
    read=tasks.read,
    homes=files.CLINE_TASKS,
    folder_of=files.task_workspace,
    companions=_task_companions,
)
ROO_CODE = replace(
    TASKS,
    id=tasks.ROO,
    name="Roo Code",
    homes=(files.ROO_TASKS,),
)
"""Its files look like Cline's tasks. The reader tells the two apart once it has the whole task."""
