"""A process that runs Graphviz: a line of JSON in, a line of base64 out. It ends when its parent does.

It is run as a script, so that it starts without importing gkviz.
"""

import base64
import faulthandler
import json
import sys

import pygraphviz

PNG_DPI = 144

if __name__ == "__main__":
    for line in sys.stdin:
        dot, format, seconds = json.loads(line)
        # Graphviz holds the GIL, and this timer does not need it. It works even if the parent has been killed.
        faulthandler.dump_traceback_later(seconds, exit=True)
        options = f"-Gdpi={PNG_DPI}" if format == "png" else ""
        rendered = pygraphviz.AGraph(string=dot).draw(format=format, prog="dot", args=options)
        faulthandler.cancel_dump_traceback_later()
        print(base64.b64encode(rendered).decode(), flush=True)
