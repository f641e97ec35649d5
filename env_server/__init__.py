"""Hosts one environment and serves it to the agents in lock-step over MQTT."""
