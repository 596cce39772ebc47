"""Records for the logger "surefold"."""

import sys


def debug(message: str, *values: object) -> None:
    # No handler can exist until someone imports logging, which would add to every start-up.
    if "logging" in sys.modules:
        import logging

        logging.getLogger("surefold").debug(message, *values, stacklevel=2)
