"""The command line, runs, statistics, reports, reproductions and benchmarks of cds-gym."""
