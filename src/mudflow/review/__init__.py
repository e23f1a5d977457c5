"""Which samples a person should look at, and why."""
