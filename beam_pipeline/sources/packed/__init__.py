"""What the formats share that pack many images, with their labels, into each file."""
