"""Bounds on what users can hand us, so that one object cannot exhaust the process."""

CONFIG_BYTES = 1024 * 1024
TEMPLATE_BYTES = 512 * 1024
TEMPLATE_DEPTH = 64
RULE_CHARACTERS = 1024
RULE_STEPS = 24
RULE_NESTING = 3
POD_GROUP_SIZE = 1000
MESSAGE_CHARACTERS = 4000
ATTEMPTS_KEPT = 10

METRICS = 64
METRIC_NAME_CHARACTERS = 128
VALUE_CHARACTERS = 32  # a longer spelling gives way to the shortest one of the same float
FILTERS = 16
FILTER_CHARACTERS = 1024
FILTER_GROUPS = 16
FILTER_INSTRUCTIONS = 2000  # of all the filters of one Trial
FILTER_MEMORY_BYTES = 2 * 1024 * 1024
FILTER_SECONDS = 0.1  # of processor time, on one piece
LOG_PIECE_BYTES = 16 * 1024  # a longer line is read in pieces
LOG_MATCH_BYTES = 1024  # by which the pieces overlap
OPEN_LOGS_PER_TRIAL = 64
OBJECTIVE_POINTS = 128
OTHER_METRIC_POINTS = 32
