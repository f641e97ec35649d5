"""Stated limits. Input past one of them is refused at once."""

FILE_BYTES = 1 << 20
NESTING = 20
VALUES = 200_000  # in a topology, with YAML aliases expanded
AGENTS = 1024
NAME_LENGTH = 200
STEPS = 10_000_000
GOSSIP_ROUNDS = 10_000
INDUCING_POINTS = 2048
PAYOFFS = 1024  # joint policies in a game's table
LEAST_POPULATION = 4  # with fewer, best responses can chase each other for ever
MEMORY = 8  # past steps that a policy remembers
POLICY_WIDTH = 1024
OBSERVATION_SIZE = 512
ACTION_SIZE = 128
MESSAGE_BYTES = 128 << 20  # on gRPC; one group's model is the largest message
MQTT_BYTES = 1 << 20
DATA_BYTES = 1 << 30  # of one agent's logged data, unpacked
BACKLOG_BYTES = 64 << 20  # of a live world's transitions that wait for agents who are away, in equal shares
