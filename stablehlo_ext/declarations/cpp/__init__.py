"""Generating the C++ header through which a handler receives a declared call."""
