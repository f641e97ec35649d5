"""One process's certificate and key, and the authority that it trusts."""

from pathlib import Path

from pydantic import BaseModel, Field

from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput
from ogmarl.usercode.references import locate

FILES = {"authority": "ca.pem", "certificate": "cert.pem", "key": "key.pem"}


class Bundle(BaseModel, frozen=True):
    """PEM texts."""

    authority: str
    certificate: str
    key: str = Field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> Bundle:
        try:
            return cls(**{field: (folder / name).read_text(errors="replace") for field, name in FILES.items()})
        except OSError as error:
            raise BadInput(
                f"{error.filename}: {error.strerror}; `orchestrator certs` writes a folder for each process"
            ) from None


def tls_folder(topology: Topology, topology_path: Path) -> Path:
    """`tls.dir`, which is relative to the topology file."""
    return locate(topology.tls.dir or "tls", topology_path.absolute().parent)
