"""ReadLabels: a source's files are scanned and its partitions are read, each in parallel."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.options import PathLike, check_type
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.rows import Source
from beam_pipeline.pipeline.internals import stop_timed_flushes
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.pipeline.spreading import Spreading, WaitForAll
from beam_pipeline.pipeline.steps import ListSteps, RunSteps, Step, TaskCache
from beam_pipeline.sources.options import LabelOptions, with_absolute_paths
from beam_pipeline.sources.read_task import ReadTask
from beam_pipeline.sources.row_export import ExportedRows, RowExport, submit_source
from beam_pipeline.storage import paths

_ON_ONE_MACHINE = ("SwitchingDirectRunner", "BundleBasedDirectRunner", "FnApiRunner")


class ReadLabels(beam.PTransform):
    """Reads a source within the pipeline, and spreads its rows over the workers.

    Each element has `id`, `filename`, `path`, `split` and `class_name` to filter or partition by.

    Args:
        source: The path of anything that `convert` reads, or a `Source` of your own.
        options: How to read it.
    """

    def __init__(self, source: PathLike | Source, options: LabelOptions | None = None) -> None:
        super().__init__()
        options = options or LabelOptions()
        check_type("options", options, LabelOptions)
        if options.classes_from is not None:
            options = replace(options, classes_from=paths.absolute(options.classes_from))
        self._source = paths.absolute(source) if isinstance(source, str | os.PathLike) else source
        self._options = with_absolute_paths(options)
        self._submitted: ReadTask | None = None
        self._spreading = Spreading.KEYS

    @classmethod
    def _of_task(cls, task: ReadTask, spreading: Spreading) -> "ReadLabels":
        """Returns the transform for `convert`, which places the rows itself.

        The rows stay in the task's folder, and the task is the only output, once all are there.
        """
        transform = cls("")
        transform._submitted, transform._spreading = task, spreading
        return transform

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Any]:
        """Returns a CheckedRow for each row; or, for `convert`, its ReadTask."""
        stop_timed_flushes()
        seed = begin | beam.Create([0], reshuffle=False)
        if task := self._submitted:
            tasks = seed | "Submit" >> beam.Map(lambda _: task).with_output_types(Any)
            return self._read(tasks, task.has_scans)
        folder = _shared_folder(begin.pipeline)
        if folder is None:
            read = beam.FlatMap(_read_on_one_worker, self._source, self._options)
            batches = seed | "Read" >> read.with_output_types(Any)
        else:
            submit = beam.Map(_submit, self._source, self._options, folder)
            batches = self._export(self._read(seed | "Submit" >> submit.with_output_types(Any)))
        return batches | beam.Reshuffle() | "Unbatch" >> beam.FlatMap(_rows).with_output_types(Any)

    def _read(
        self, tasks: beam.PCollection[ReadTask], may_have_scans: bool = True
    ) -> beam.PCollection[ReadTask]:
        if may_have_scans:
            tasks |= "ScanFiles" >> RunSteps(ReadTask.count_scans, ReadTask.scan, self._spreading)
        return tasks | "ReadPartitions" >> RunSteps(ReadTask.open, ReadTask.read, self._spreading)

    def _export(self, tasks: beam.PCollection[ReadTask]) -> beam.PCollection[ExportedRows]:
        loaded = (
            tasks
            | "Export" >> beam.Map(RowExport).with_output_types(Any)
            | "Check" >> ListSteps(_check, self._spreading)
            | "Load" >> beam.ParDo(_LoadFn()).with_outputs("finished", main="batches")
        )
        _ = loaded.finished | WaitForAll() | "CleanUp" >> beam.Map(_clean_up)
        return loaded.batches


def _shared_folder(pipeline: beam.Pipeline) -> str | None:
    """Returns a folder that all workers share: "" for the temporary one, and None if none is."""
    runner = type(pipeline.runner).__name__
    if runner in _ON_ONE_MACHINE:
        return ""
    location = pipeline.options.view_as(GoogleCloudOptions).temp_location
    is_usable = location and (paths.scheme(location) or "://" not in location)
    # Dask runs only one branch of a graph, and spreads only the elements of a Create.
    return paths.absolute(location) if is_usable and runner != "DaskRunner" else None


def _submit(_: int, source: PathLike | Source, options: LabelOptions, shared: str) -> ReadTask:
    folder = paths.join(
        shared or paths.absolute(tempfile.gettempdir()), f"img2tfrecord-{uuid.uuid4().hex}"
    )
    return submit_source(source, options, folder)


def _read_on_one_worker(
    _: int, source: PathLike | Source, options: LabelOptions
) -> Iterator[ExportedRows]:
    with closing(RowExport(_submit(0, source, options, ""))) as export:
        export.read_task.run_here()
        for index in range(export.check()):
            yield from export.load(index)


def _check(export: RowExport) -> int:
    try:
        return export.check()
    except UsageError:
        export.close()
        raise


class _LoadFn(beam.DoFn):
    def start_bundle(self) -> None:
        self._cache = TaskCache()

    def process(self, step: Step) -> Iterator[Any]:
        export: RowExport = self._cache.task_of(step)
        yield from export.load(step.number or 0)
        if not step.number:
            yield beam.pvalue.TaggedOutput("finished", export)


def _clean_up(exports: Iterable[RowExport]) -> None:
    for export in exports:
        export.close()


def _rows(rows: ExportedRows) -> Iterator[CheckedRow]:
    count_rows(read=len(rows.batch))
    return rows.catalog.checked_rows(rows.batch, rows.locations)
