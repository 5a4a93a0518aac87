"""The gSCAN baseline network, with and without Recursive Decoding."""
