"""What every feature is built from: messages, the state, transitions, operations, and the engine that runs them."""
