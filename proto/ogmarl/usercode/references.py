"""Users' own code and files, as this process's own topology file names them."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ogmarl.errors import BadInput, EnvironmentFailed, Failure

OURS = ("agent", "env_server", "orchestrator")
PACKAGES = {"cv2": "opencv-python", "yaml": "pyyaml", "sklearn": "scikit-learn", "PIL": "pillow"}


def locate(path: str, folder: Path) -> Path:
    """A path in the topology file that lies in `folder`."""
    return folder / os.path.expanduser(path)  # noqa: PTH111 (never raises)


@contextmanager
def users_code(what: str, kind: type[Failure] = EnvironmentFailed) -> Iterator[None]:
    """Report whatever the block raises as a fault in `what`, with the user's own traceback."""
    try:
        yield
    except Failure:
        raise
    except ModuleNotFoundError as error:
        package = (error.name or "").split(".")[0]
        hint = f"; install it with `pip install {PACKAGES.get(package, package)}`, or put it beside the topology"
        raise kind(f"{what}: {error}{hint if package and package not in sys.modules else ''}") from None
    except (Exception, SystemExit) as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # drops this function's frame
        while frames and frames.tb_frame.f_globals.get("__name__", "").split(".")[0] in ("importlib", "pkgutil"):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise kind(f"{what} raised:\n{trace}") from None


@contextmanager
def beside(folder: Path) -> Iterator[None]:
    """Let imports find modules in `folder`, even one such as agent.py that shares a name with our packages."""
    clashes = [name for name in OURS if (folder / f"{name}.py").exists() or (folder / name / "__init__.py").exists()]
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in clashes}
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.modules.update(hidden)
        sys.path.append(sys.path.pop(sys.path.index(str(folder))))  # for late imports, behind everything installed


def _forget_namesake(package: str, folder: Path) -> None:
    """If `folder` has this module or package, one of that name from another folder must not stand in for it."""
    own, loaded = PathFinder.find_spec(package, [str(folder)]), getattr(sys.modules.get(package), "__file__", None)
    if own and own.origin not in (None, loaded):
        for name in [name for name in sys.modules if name.split(".")[0] == package]:
            del sys.modules[name]


def load_callable(reference: str, folder: Path) -> Any:
    with users_code(f"importing {reference}", BadInput), beside(folder):
        module, _, name = reference.partition(":")
        _forget_namesake(module.split(".")[0], folder)
        if not (folder.exists() or find_spec(module.split(".")[0])):
            raise BadInput(
                f"{module} lay in {folder}, which is gone; put the run folder back into its project, "
                "or set `source` in its run.json to the topology file's new path"
            )
        importlib.import_module(module)
        try:
            found = resolve_name(reference)
        except AttributeError:
            raise BadInput(f"the module {module} has no {name!r}") from None
    if not callable(found):
        raise BadInput(f"{reference} is not callable")
    return found
