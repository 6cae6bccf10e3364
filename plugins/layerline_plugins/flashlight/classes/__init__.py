"""The importers of Flashlight's own classes. Each reads its class's fields in the order in which they were saved."""
