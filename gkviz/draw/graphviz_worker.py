"""A process that lays out graphs: a line of DOT in, a line of JSON out. It ends when its parent does.

It is run as a script, so that it starts without importing gkviz.
"""

import json
import sys

import pygraphviz

if __name__ == "__main__":
    for dot in sys.stdin:
        print(json.dumps(json.loads(pygraphviz.AGraph(string=dot).draw(format="json0", prog="dot"))), flush=True)
