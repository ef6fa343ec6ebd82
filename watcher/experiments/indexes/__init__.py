"""The indexes of a `History`. Each is told of a row by `add`, and forgets it by `discard`.

What an index holds follows from the present rows and the stored account alone, never from their order.
"""
