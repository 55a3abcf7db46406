"""The inputs of docs/reference/annotation-tools.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support import exports


def prepare():
    sources.cvat_zip("job_17.zip")
    tasks = []
    for stem, objects in sources.STREET.items():
        upload = f"upload/3/0a1b2c3d-{stem}.jpg"
        sources.write_files({f"media/{upload}": sources.photo(int(stem))})
        regions = [
            exports.rectangle_region(name, x0, y0, x1 - x0, y1 - y0)
            for name, x0, y0, x1, y1 in objects
        ]
        tasks.append(exports.task(f"/data/{upload}", *regions))
    sources.write_files({"project-3.json": tasks})


def check(names):
    classes = sources.STREET_CLASSES
    assert list(reader.info("out/cvat").box_classes) == ["background", *classes]
    assert list(reader.info("out/studio").box_classes) == ["background", *sorted(classes)]
