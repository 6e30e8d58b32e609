"""A cluster whose disk can be filled; full_disk.c says how."""
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .cluster import Cluster


class CrampedCluster(Cluster):
    def server_environment(self) -> dict[str, str]:
        library = self.directory / "full_disk.so"
        if not library.exists():
            subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("full_disk.c"), "-ldl"],
                           check=True, umask=0o022)
        environment = super().server_environment()
        return {**environment, "LD_PRELOAD": f"{environment.get('LD_PRELOAD', '')} {library}"}

    @contextmanager
    def full_disk(self):
        (self.data / "full").touch()
        try:
            yield
        finally:
            (self.data / "full").unlink()
