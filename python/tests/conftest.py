def pytest_addoption(parser):
    parser.addoption(
        "--draws", default="0..50", metavar="A..B", help="the draws of test_combinations.py"
    )


def pytest_generate_tests(metafunc):
    if "draw_number" in metafunc.fixturenames:
        first, last = metafunc.config.getoption("draws").split("..")
        metafunc.parametrize("draw_number", range(int(first), int(last)))
