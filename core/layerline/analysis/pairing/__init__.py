"""Which layer of an edited network was which before."""
