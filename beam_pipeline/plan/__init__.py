"""Plans a job: from its settings and its source to the splits and shards that it is to write."""
