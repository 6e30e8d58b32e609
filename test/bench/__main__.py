"""Runs parts of the benchmark, each in a cluster of its own, and prints Markdown."""
import argparse
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path

from harness import ROOT, Installation

from . import extremes, peers, planning, refreshing, serving, sharding, tpch
from .measuring import Bench

PARTS = {part.__name__: part for part in (
    refreshing.refresh, peers.peers, refreshing.choice, refreshing.basics, serving.writers, serving.lag,
    serving.durable, serving.idle, extremes.databases, extremes.busy, extremes.partitions, extremes.values, tpch.tpch,
    sharding.shards, planning.plan, refreshing.growth, refreshing.memory)}


def parse_arguments(arguments):
    epilog = "parts:\n" + "\n".join(f"  {name:11}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__, epilog=epilog,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="of the data; the goals are for 1")
    parser.add_argument("--repeat", type=int, default=3, help="timings behind each median (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=10, help="length of a load test (default: %(default)s)")
    parser.add_argument("--no-peers", dest="peers", action="store_false",
                        help="time only AUTO and REFRESH MATERIALIZED VIEW")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a server setting")
    parser.add_argument("--chart", type=Path, default=ROOT / ".build" / "refresh.svg", help="default: %(default)s")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    return options


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2 ** 30
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GB"


def run(installation, arguments):
    """Wrong rows raise an error.  A missed goal is only reported: timings depend on the machine."""
    options = parse_arguments(arguments)
    bench = Bench(installation, options)
    settings = ", ".join(f"{name} = {value}" for name, value in bench.settings.items())
    print(f"{installation.config('version')} on {describe_machine()}; scale {options.scale:g}.\n{settings}.")
    for name in options.parts or PARTS:
        print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
        start = time.monotonic()
        PARTS[name](bench)
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)
    print(f"\n{len(bench.met)} goals met, {len(bench.missed)} missed", *bench.missed, sep="\n- ")
    return bench


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    parse_arguments(sys.argv[1:])  # complain before building
    run(Installation.from_source(), sys.argv[1:])
