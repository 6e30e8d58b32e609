"""A private copy of a PostgreSQL installation, with the extension installed in it.

PostgreSQL finds its libraries and shared files relative to its executable, so
a copy of the programs beside links to everything else is an installation of
our own, on any version and from any packager.  The system's is only read.
"""
import atexit
import fcntl
import hashlib
import os
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = "managed_models"
SOURCE_SUFFIXES = {".c", ".h", ".sql"}
SANITIZE = bool(os.environ.get("SANITIZE"))
SANITIZER_FLAGS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


def temporary_directory():
    """A directory that the server's user can enter, removed at exit."""
    preferred = Path(tempfile.gettempdir())
    usable = all(directory.stat().st_mode & stat.S_IXOTH for directory in (preferred, *preferred.parents))
    path = Path(tempfile.mkdtemp(prefix="mm-", dir=preferred if usable else "/tmp"))
    path.chmod(0o755)
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def project_files():
    """Relative paths of the files that are in git, or could be added to it."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    return [Path(name) for name in listed.decode().split("\0") if (ROOT / name).is_file()]


def mirror_sources(source, destination):
    """Makes destination hold the extension's sources, touching only the files that differ."""
    wanted = {path.relative_to(source) for path in (source / "src").rglob("*") if path.suffix in SOURCE_SUFFIXES}
    wanted |= {Path("Makefile"), Path(f"{EXTENSION}.control")}
    for path in (destination / "src").rglob("*"):
        if path.suffix in SOURCE_SUFFIXES and path.relative_to(destination) not in wanted:
            path.unlink()
    for name in wanted:
        content = (source / name).read_bytes()
        copy = destination / name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


def _link_missing(source, destination):
    destination.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        link = destination / entry.name
        if entry.name.startswith(EXTENSION) or link.is_symlink():
            continue
        if link.is_dir():
            _link_missing(entry, link)
        elif not link.exists():
            link.symlink_to(entry)


class Installation:
    """Programs and files of the server that pg_config names, under a temporary root."""

    def __init__(self, pg_config=None):
        pg_config = pg_config or os.environ.get("PG_CONFIG", "pg_config")
        self.pg_config = shutil.which(pg_config)
        if not self.pg_config:
            sys.exit(f"{pg_config} not found: install PostgreSQL's server headers, or set PG_CONFIG")
        self.major = int(self.config("version").split()[1].split(".")[0].split("beta")[0].split("rc")[0])
        self.root = temporary_directory()
        self.bindir = self.staged("bindir")

    @classmethod
    def from_source(cls, source=ROOT, pg_config=None):
        """Builds the extension from a source tree, and installs it in a new copy."""
        installation = cls(pg_config)
        installation.build(source, "install", f"DESTDIR={installation.root}")
        installation.complete()
        return installation

    def config(self, name):
        return subprocess.check_output([self.pg_config, f"--{name}"], text=True).strip()

    def staged(self, name):
        """Where the directory that pg_config calls name is in this copy."""
        return self.root / self.config(name).lstrip("/")

    def build(self, source, *arguments):
        """Runs make in source/.build, where each server and set of flags keeps its own objects."""
        variables = [word for word in os.environ.get("MAKEFLAGS", "").split() if "=" in word and word[0] != "-"]
        flags = [self.pg_config, os.environ.get("PG_CFLAGS", "")] + [SANITIZER_FLAGS] * SANITIZE
        flags += sorted(word for word in (*variables, *arguments) if word.startswith(("CC=", "CFLAGS=", "COPT=")))
        directory = source / ".build" / f"{self.major}-{hashlib.sha256(repr(flags).encode()).hexdigest()[:8]}"
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            mirror_sources(source, directory)
            self.make(directory, f"--jobs={os.cpu_count()}", "all", *arguments)
        return directory

    def make(self, directory, *arguments, env=None):
        """Runs make for this server; its output goes to standard error."""
        env = dict(env or os.environ)
        # The pipes of a parent make's job server do not reach us.
        env["MAKEFLAGS"] = " ".join(word for word in env.get("MAKEFLAGS", "").split(" ") if "jobserver" not in word)
        if SANITIZE:
            env["PG_CFLAGS"] = f"{env.get('PG_CFLAGS', '')} {SANITIZER_FLAGS}"
        command = ["make", "-s", "--no-print-directory", f"PG_CONFIG={self.pg_config}"]
        command += self._foreign_toolchain(env)
        subprocess.run([*command, *arguments], cwd=directory, env=env, stdout=2, check=True, umask=0o022)

    def _foreign_toolchain(self, env):
        """Make variables for a server that was built with a compiler this machine lacks, as conda's are."""
        if shutil.which(shlex.split(self.config("cc"))[0]):
            return []
        include = ROOT / ".build" / "include"
        include.mkdir(parents=True, exist_ok=True)
        if not (include / "xlocale.h").exists():
            (include / "xlocale.h").write_text("#include <locale.h>\n")
        env["CPATH"] = str(include)
        cflags = self.config("cflags").replace("-Wmissing-variable-declarations", "")
        compiler = [] if "CC=" in env["MAKEFLAGS"] else ["CC=gcc"]
        return [*compiler, f"CFLAGS={cflags}"]

    def complete(self):
        """Adds the server itself around whatever has been installed under the root."""
        previous = os.umask(0o022)
        self.bindir.mkdir(parents=True, exist_ok=True)
        for program in Path(self.config("bindir")).iterdir():
            # These follow links to learn where they are installed.
            if program.name in ("postgres", "initdb", "psql") or program.name.startswith("pg_"):
                shutil.copy(program, self.bindir)
        for name in ("bindir", "pkglibdir", "sharedir", "libdir"):
            if name != "libdir" or Path(self.config(name)).parent == Path(self.config("bindir")).parent:
                _link_missing(Path(self.config(name)), self.staged(name))
        os.umask(previous)
        found = subprocess.check_output([self.bindir / "pg_config", "--sharedir"], text=True).strip()
        if found == self.config("sharedir"):
            self._relocate_server()

    def _relocate_server(self):
        """Conda's programs do not look beside themselves: conda writes the paths in, and leaves room for longer."""
        server = self.bindir / "postgres"
        image = server.read_bytes()
        for name in ("sharedir", "pkglibdir"):
            new = bytes(self.staged(name)) + b"\0"
            image = image.replace(self.config(name).encode().ljust(len(new), b"\0"), new)
        server.write_bytes(image)

    def program(self, name):
        """The path of one of the server's programs, test drivers included."""
        drivers = Path(self.config("pgxs")).parents[1] / "test"
        for directory in (self.bindir, drivers / "regress", drivers / "isolation"):
            if (directory / name).exists():
                return str(directory / name)
        raise FileNotFoundError(f"PostgreSQL {self.major} has no program {name}")

    def server_environment(self):
        """The server is not built with the sanitizer, whose library must nevertheless be loaded first."""
        if not SANITIZE:
            return dict(os.environ)
        library = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
        # Started by the first malloc, it deadlocks if that is inside newlocale(), as in p11-kit's constructor.
        starter = self.root / "start_sanitizer.so"
        if not starter.exists():
            subprocess.run(["gcc", "-shared", "-fsanitize=address", "-Wl,-z,initfirst", "-o", starter, "-xc", "-"],
                           input=b"int unused;", check=True, umask=0o022)
        # The server frees nothing at exit, and measures its stack by the addresses of local variables.
        options = "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1"
        return {**os.environ, "LD_PRELOAD": f"{library} {starter}", "ASAN_OPTIONS": options,
                "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1"}

    def has_extension(self, name):
        return (self.staged("sharedir") / "extension" / f"{name}.control").exists()
