"""Holds the code that the formats with boxes, masks or keypoints share."""
