"""Holds a run to its limits on memory, processes, disk and output, by sampling: cgroups are rarely ours to use."""
