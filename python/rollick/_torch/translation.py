"""From a piece of the user's code to a checked graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from torch import Tensor, nn

from rollick import _core
from rollick._torch import check
from rollick._torch.graph import Graph, Node
from rollick._torch.refusal import FailureError, RefusalError
from rollick._torch.run import OF_THE_NETWORK, Method, Run
from rollick._torch.samples import Samples
from rollick._torch.tracer import Tracer
from rollick.errors import ConfigError

FEWEST_ROWS = 3


@dataclass
class Translation:
    function: _core.Function
    reads: set[str]
    """The names of the inputs and weights that its results depend on."""
    results: list[Tensor]
    """PyTorch's, for each sample on which they are finite."""


@dataclass
class Translator:
    """For the methods of one module."""

    module: nn.Module
    weights: Mapping[str, Tensor]
    samples: Samples

    def translate(self, method: Method) -> Translation:
        try:
            graph, outputs = self._trace_any(method, range(self.samples.rows))
        except FailureError:
            # Code that relates rows to each other may find nothing to relate in one.
            if rows := list(self._results(method)):
                check.check_rows_are_independent(method, self.samples, rows)
            raise
        results = self._results(method)
        again, same = self._trace_any(method, list(results)[::-1])
        _ensure_equal(graph.needed_for(outputs), again.needed_for(same))

        finite = {row: result for row, result in results.items() if result.isfinite().all()}
        rows = list(finite if len(finite) >= FEWEST_ROWS else results)
        # A row may be NaN only when it is alone, as under a weighted mean with a weight of 0.
        for compared in dict.fromkeys([tuple(rows), tuple(results)]):
            check.check_rows_are_independent(method, self.samples, compared)
        try:
            function = _core.Function(graph.to_json(outputs))
        except ConfigError as error:
            raise RefusalError(f"is too large: {error}; shorten its loops or layers") from None

        # At zero lie ties and the steepest slopes, which would hide any other difference.
        of_obs = () if self.samples.input.is_observed else ("obs",)
        runs = [Run(self.samples, [row], OF_THE_NETWORK + of_obs) for row in rows[:-1] or rows]
        check.check(function, method, runs, self.weights)
        return Translation(function, graph.names_read_by(outputs), list(finite.values()))

    def _trace_any(self, method: Method, rows: Sequence[int]) -> tuple[Graph, list[Node]]:
        """Traces the first row on which the code works."""
        failures = []
        for row in rows:
            try:
                return self._trace(method, row)
            except FailureError as failure:
                failures.append(failure)
        raise failures[0]

    def _trace(self, method: Method, row: int) -> tuple[Graph, list[Node]]:
        tracer = Tracer()
        for name, weight in self.weights.items():
            tracer.declare(name, weight, is_batched=False)
        # A layer's input may have a gradient to pass on.
        of_obs = ("obs",) if self.samples.actions is None else ()
        run = Run(self.samples, [row], OF_THE_NETWORK + of_obs, tracer=tracer)
        try:
            result = run(method)
        except RefusalError as refusal:
            refusal.site = refusal.site or tracer.last_site
            raise

        for name, tensor in [*self.module.named_parameters(), *self.module.named_buffers()]:
            if site := tracer.written_at(tensor):
                raise RefusalError(
                    f"changes the buffer or parameter {name}, and a graph keeps no state; for "
                    "running statistics use normalize_obs, and to remember use network.memory",
                    site,
                )
        outputs = (tracer.value(own).reshape(-1) for own in (result, *run.passed))
        return tracer.graph, [output.node(is_batched=True) for output in outputs]

    def _results(self, method: Method) -> dict[int, Tensor]:
        """For each row on which the code works."""
        results = {}
        for row in range(self.samples.rows):
            try:
                results[row] = Run(self.samples, [row])(method)
            except FailureError:
                continue
        return results


def _ensure_equal(first: list[Node], second: list[Node]) -> None:
    for one, other in zip_longest(first, second):
        if not (one and other) or (one.op, one.dims) != (other.op, other.dims):
            raise RefusalError(
                "computes with something that changes from call to call, such as a counter, a "
                "stored tensor or a random number of Python's, and a graph keeps no state; use "
                "network.memory, batch.progress or torch.rand",
                (one or other).site,
            )
