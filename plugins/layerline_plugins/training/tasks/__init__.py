"""What a run learns: how a row becomes an input and a target."""
