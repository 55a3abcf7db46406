"""The guessing that formats share: which format a source is in, and what its names mean.

`probe` is what every format looks at, and `choose_format` weighs their answers. The other modules
infer splits, classes, masks and the folder of images from a tree of files.
"""
