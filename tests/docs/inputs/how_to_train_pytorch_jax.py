from tests.docs.datasets import write_pets_and_streets


def prepare():
    write_pets_and_streets()
