"""Version 1 of the wire protocol. `make stubs` generates the modules here from the .proto files."""
