"""A run folder's run.json."""

import json
from pathlib import Path

from pydantic import BaseModel

from ogmarl.errors import BadInput

FORMAT = 1


class Origin(BaseModel):
    """The run of `--from`."""

    id: str
    agents: list[str]  # of that run, which are still in the team


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    source: Path  # the topology file, beside which the user's modules and `tls.dir` lie
    action_filter: str | None = None  # the one name that loading a policy may import
    origin: Origin | None = None
    rollbacks: list[int] = []
    finished: bool = False

    @classmethod
    def read(cls, run: Path) -> Manifest:
        try:
            text = (run / "run.json").read_bytes()
            if (found := json.loads(text)["format"]) != FORMAT:
                raise BadInput(f"{run} has format {found} and this version reads {FORMAT}; upgrade ogmarl")
            return cls.model_validate_json(text)
        except FileNotFoundError, NotADirectoryError:
            raise BadInput(f"{run} is not a run folder: it has no run.json") from None
        except ValueError, KeyError, TypeError:
            raise BadInput(f"{run / 'run.json'} is damaged") from None
