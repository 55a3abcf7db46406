"""Plans the jobs that make several records of one image: tiles, crops of boxes, and `Row.crop`.

measuring   reads each image's size from its header, on the workers
expansion   cuts the rows by those sizes, into a listing with a row for each record
mixing      deals those rows to shards, so that an image is seldom decoded twice
"""
