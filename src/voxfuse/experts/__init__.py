"""The experts, each of which votes on who is speaking."""
