"""From the bytes of a log to values: `lines` cuts them into pieces, and a `Parser` reads each. No I/O."""
