"""Which keys of a config keep their letter case."""

from rollick._core import Settings


def test_only_keywords_and_the_names_of_observations_keep_their_case():
    settings = Settings()
    settings.set("Env.Kwargs", {"Size": [{"Rows": 2}]})
    settings.set("Network.Encoders.FrontCamera", {"Layers": [{"Linear": 64}, "ReLU"]})

    assert settings.get("env") == {"kwargs": {"Size": [{"Rows": 2}]}}
    assert settings.get("network.encoders") == {"FrontCamera": {"layers": [{"linear": 64}, "ReLU"]}}
