"""What a job is to make: its settings, its splits and its shards."""
