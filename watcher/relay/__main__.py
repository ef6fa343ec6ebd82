"""Relays until it is told to stop, and then once more, so that the last value is never lost."""

import signal
import sys

_POLL_SECONDS = 0.5
_STOP = {signal.SIGTERM, signal.SIGINT}


def main() -> None:
    # Before any slow import, which a short job may not outlast. A blocked signal waits for us, even in PID 1.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP)
    import argparse
    from pathlib import Path

    from watcher.relay.output import Output, Source

    parser = argparse.ArgumentParser(prog="python -m watcher.relay", description=__doc__)
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument("--file", type=Path, help="a text file, copied line by line")
    place.add_argument("--events", type=Path, help="a folder of TensorBoard event files")
    parser.add_argument("--metric", action="append", default=[], help="a scalar to copy; the objective first")
    options = parser.parse_args()

    output = Output(sys.stdout.buffer)
    source: Source
    if options.file:
        from watcher.relay.text import TextFile

        source = TextFile(options.file, output)
    elif not options.metric:
        parser.error("--events needs a --metric")
    else:
        try:
            from watcher.relay.events import EventFolder
        except ModuleNotFoundError as error:
            sys.exit(f"{error}: the relay's image needs the extra `events` to read event files")
        source = EventFolder(options.events, options.metric, output)

    while signal.sigtimedwait(_STOP, _POLL_SECONDS) is None:
        source.relay()
    source.finish()


if __name__ == "__main__":
    main()
