"""Passes that turn a program for several devices into one for a single device."""
