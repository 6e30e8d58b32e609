"""The real SQLMesh and dbt, in a virtual environment that is made once, and the manual's examples for them."""
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys

from .installation import ROOT

VENV = ROOT / ".build" / "clients"
REQUIREMENTS = ROOT / "test" / "clients" / "requirements.txt"
QUIET = {"SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
         "DO_NOT_TRACK": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "COLUMNS": "300", "NO_COLOR": "1"}


def program(name):
    """The path of a program in the virtual environment, which is made first if it is missing or out of date."""
    installed = VENV / REQUIREMENTS.name
    VENV.parent.mkdir(exist_ok=True)
    with open(VENV.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
            subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
            subprocess.run([VENV / "bin" / "pip", "install", "--quiet", "--no-compile", "--prefer-binary",
                            "--requirement", REQUIREMENTS], check=True, env={**os.environ, **QUIET})
            installed.write_text(REQUIREMENTS.read_text())
    return VENV / "bin" / name


def clients_repository(directory):
    """Makes a repository that has src/clients as it stands, committed or not, and returns its URL."""
    shutil.copytree(ROOT / "src" / "clients", directory / "src" / "clients")
    for arguments in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "test"]):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=", *arguments], cwd=directory, check=True)
    return directory.as_uri()


def manual_blocks(heading):
    """The language and the text of each block of code in a section of docs/clients.md."""
    section = (ROOT / "docs" / "clients.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def manual_files(heading):
    """The blocks that open with a comment that names their file."""
    return {text.split()[1]: text for language, text in manual_blocks(heading) if language != "sh"}


def manual_commands(heading, command):
    return [line.split()[1:] for _, text in manual_blocks(heading) for line in text.splitlines()
            if line.startswith(f"{command} ")]


def write_files(directory, files):
    """A text of None removes the file."""
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (directory / name).unlink()
        else:
            (directory / name).write_text(text)


class CommandLine:
    """A client's command, through test/clients/forks.py.  It sees none of the user's own settings."""

    def __init__(self, command, home, *slow_modules):
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", **QUIET}
        self._server = subprocess.Popen([program("python"), REQUIREMENTS.with_name("forks.py"), command, *slow_modules],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.communicate()

    def run(self, directory, *arguments, fails=False, input=""):
        """Returns the output."""
        print(json.dumps([str(directory), arguments, input]), file=self._server.stdin, flush=True)
        status, output = json.loads(self._server.stdout.readline())
        assert (status != 0) == fails, output
        return output
