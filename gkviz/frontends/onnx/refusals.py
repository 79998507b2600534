"""How the reader declines a valid node. The node is then kept as an opaque op, which is drawn but cannot run.

An invalid node is another matter: `require` raises Unsupported for it, and the model is not read.
"""


class Refused(Exception):
    """A valid node that gkviz cannot run. The message completes "cannot run Resize_1: ..."."""


def supported(holds: object, what: str) -> None:
    """Refuse the node unless `holds`. `what` names the feature that gkviz lacks, as in "mode=cubic"."""
    if not holds:
        raise Refused(f"{what} is not supported")
