"""--classes and --classes-from do not change what a label means without a word."""

from beam_pipeline.fields.numbering import number_classes
from beam_pipeline.sources.listing.class_reference import ClassReference, warn_if_boxes_differ


def test_a_number_beyond_the_sources_names_means_no_class_that_has_one():
    assert number_classes({0, 2}, ["a", "b"], ["a", "b", "c"], first=1).numbers == {0: 0, 2: 2}
    assert number_classes({0, 2}, ["a", "b"], ["c", "a", "b"], first=1).numbers == {0: 1}


def test_a_position_that_is_also_another_classes_name(warnings):
    assert number_classes({0, 1}, (), ["0", "1", "many"]).numbers == {0: 0, 1: 1}
    assert warnings == []
    assert number_classes({1}, (), ["1", "2", "many"]).numbers == {1: 1}
    assert "so it means '2', and not the class named '1'" in warnings[0]


def test_boxes_that_the_reference_numbers_otherwise(warnings):
    reference = ClassReference(("day", "night"), 1, "detection", ("car", "van"))
    warn_if_boxes_differ(reference, ["car"])
    assert warnings == []
    warn_if_boxes_differ(reference, ["van"])
    assert warnings[0].endswith("number for 'car' means 'van' here.")
