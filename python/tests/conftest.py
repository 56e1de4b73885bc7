def pytest_addoption(parser):
    parser.addoption(
        "--draws", default="0..50", metavar="A..B", help="the draws of test_combinations.py"
    )


def pytest_generate_tests(metafunc):
    numbers = range(*map(int, metafunc.config.getoption("draws").split("..")))
    if "draw_number" in metafunc.fixturenames:
        metafunc.parametrize("draw_number", numbers)
    if "draw_numbers" in metafunc.fixturenames:
        metafunc.parametrize("draw_numbers", [numbers], ids=["all"])
