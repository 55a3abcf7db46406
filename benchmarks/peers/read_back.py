"""Prints the digest of what a peer wrote in its own format, as its own reader gives it: PEER OUT"""

import importlib
import sys

from benchmarks.peers.common import digest

peer, out = sys.argv[1:]
print(*digest(importlib.import_module(f"benchmarks.peers.{peer}").read(out)))
