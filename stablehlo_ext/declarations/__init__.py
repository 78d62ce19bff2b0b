"""Declaring a custom call: its fields, type patterns and constraints."""
