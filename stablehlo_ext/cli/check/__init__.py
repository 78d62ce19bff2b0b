"""StableHLO's `check` dialect and probes, for `--interpret`."""
