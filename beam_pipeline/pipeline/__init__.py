"""The Beam transforms, the graph and the sink."""
