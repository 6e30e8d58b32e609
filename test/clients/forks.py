"""Runs a client's command line many times for the price of one start.

usage: forks.py COMMAND MODULE...

It imports the modules, and forks for each line of input, which has a directory, arguments and what to type, in JSON.
So a command sees nothing of those before it.  Each answer is a line with the exit status and the output.
"""
import importlib
import io
import json
import os
import sys
import tempfile
import traceback
from importlib.metadata import entry_points


def run(command, directory, arguments, answers):
    os.chdir(directory)
    sys.stdin = io.StringIO(answers)
    sys.argv = [command, *arguments]
    try:
        entry_points(group="console_scripts")[command].load()()
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def main(command, *modules):
    for module in modules:
        importlib.import_module(module)
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as output:
            if os.fork() == 0:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                status = run(command, *json.loads(line))
                sys.stdout.flush()
                os._exit(status)
            status = os.wait()[1]
            output.seek(0)
            print(json.dumps([status, output.read()]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
