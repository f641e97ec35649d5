"""How any process lives: its command, gRPC, MQTT, credentials, storage and membership."""
