"""A run folder's run.json."""

import filecmp
import json
import os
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
    relative_source: Path | None = None  # the same file from the run folder, which finds a project that has moved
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
            return cls.model_validate_json(text)._located(run)
        except FileNotFoundError, NotADirectoryError:
            raise BadInput(f"{run} is not a run folder: it has no run.json") from None
        except ValueError, KeyError, TypeError:
            raise BadInput(f"{run / 'run.json'} is damaged") from None

    def with_source(self, run: Path, source: Path) -> Manifest:
        source = source.absolute().parent.resolve() / source.name
        return self.model_copy(
            update={"source": source, "relative_source": Path(os.path.relpath(source, run.resolve()))}
        )

    def _located(self, run: Path) -> Manifest:
        """A project that was moved or copied with its runs uses its own files."""
        if self.relative_source:
            places = [run.resolve() / self.relative_source]
        else:  # so look above the run, for a file that ends like the original and is not known to be another
            parts = self.source.parts[1:]
            places = [above.joinpath(*parts[-n:]) for above in run.resolve().parents for n in (3, 2, 1)]
            if os.access(self.source, os.R_OK):
                places = [each for each in places if os.access(each, os.R_OK) and filecmp.cmp(each, self.source, False)]
        return next((self.with_source(run, each) for each in places if os.access(each, os.R_OK)), self)
