"""Every fuzz is seeded and has no deadline. `pytest -n0 tests/fuzz --long` tries many more inputs.

A test here needs only `@given`. One whose inputs are slow to try may ask for fewer with its own
`@settings(max_examples=...)`, which the long form multiplies like the rest.
"""

from pathlib import Path

from hypothesis import HealthCheck, settings

LONG_FACTOR = 50


def pytest_collection_modifyitems(config, items):
    factor = LONG_FACTOR if config.getoption("--long") else 1
    here = [item for item in items if item.path.parent == Path(__file__).parent]
    for test in {item.function for item in here if hasattr(item.function, "hypothesis")}:
        # A profile would reach the tests of other folders too, and `@settings` applies only once.
        short = test._hypothesis_internal_use_settings
        test._hypothesis_internal_use_settings = settings(
            short,
            max_examples=short.max_examples * factor,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
