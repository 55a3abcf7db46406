"""The command line. Each command loads its libraries only when it runs."""
