"""The gSCAN benchmark, generated from its rules."""
