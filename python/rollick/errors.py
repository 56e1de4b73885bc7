"""What Rollick raises. An environment's own exception reaches the caller as it is."""


class ConfigError(ValueError):
    """A setting, an argument, a space or a file cannot be used."""


class TrainingError(RuntimeError):
    """Training diverged, an environment broke its contract, or a worker failed."""


class RollickWarning(UserWarning):
    """Something worth knowing, such as that a resume was not exact."""
