"""Upstream's C++, called safely."""
