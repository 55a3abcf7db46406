"""Other ways to do the job. Each is run as `python -m MODULE DATA OUT HEIGHT WIDTH ROWS`."""
