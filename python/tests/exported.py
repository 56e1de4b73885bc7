"""Running both exports: the model in ONNX Runtime, and the C file through a compiler."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from probes import leaves

STRICT_C = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]


class Exports(onnxruntime.InferenceSession):
    act_in_c = None


class Outputs(dict):
    """ONNX Runtime's, by name."""

    of_c = None


def session(agent, folder):
    agent.export_onnx(folder / "policy.onnx")
    agent.export_c(folder / "policy.c")
    return exports_in(folder)


def model_in(folder):
    """The ONNX model alone, which needs no compiler."""
    onnx.checker.check_model(folder / "policy.onnx", full_check=True)
    return Exports(folder / "policy.onnx")


def exports_in(folder):
    exports = model_in(folder)

    # A library that is loaded already would not be read again from the same path.
    library = Path(tempfile.mkdtemp(dir=folder), "policy.so")
    flags = ["-shared", "-fPIC", "-o", library, "-lm"]
    subprocess.run([*STRICT_C, folder / "policy.c", *flags], check=True)
    exports.act_in_c = ctypes.CDLL(library).policy_act
    return exports


def in_c_type(array):
    is_byte = array.dtype in (np.uint8, np.bool_)
    kind = np.float32 if array.dtype.kind == "f" else np.uint8 if is_byte else np.int32
    return np.array(array, kind, order="C")


def run(session, feed):
    ports = [port.name for port in session.get_inputs()]
    names = [output.name for output in session.get_outputs()]
    model_feed = {name: value for name, value in feed.items() if name != "state_in_c"}
    outputs = Outputs(zip(names, session.run(None, model_feed), strict=True))
    if not session.act_in_c:
        return outputs

    arguments = {name: in_c_type(feed.get(f"{name}_c", feed[name])) for name in ports}
    actions = [name for name in names if name != "state_out"]
    arguments |= {name: in_c_type(np.full_like(outputs[name], 77)) for name in actions}
    for row in range(len(outputs[names[0]])):
        session.act_in_c(*(ctypes.c_void_p(each[row:].ctypes.data) for each in arguments.values()))
    outputs.of_c = arguments
    return outputs


def zero_state(model, rows):
    ports = [port for port in model.get_inputs() if port.name == "state_in"]
    return {port.name: np.zeros((rows, port.shape[1]), np.float32) for port in ports}


def carried(exported):
    if "state_out" not in exported:
        return {}
    of_c = {"state_in_c": exported.of_c["state_in"]} if exported.of_c else {}
    return {"state_in": exported["state_out"]} | of_c


def assert_same_actions(exported, predicted):
    for name, ours in leaves(predicted, "action").items():
        assert (exported[name].dtype, exported[name].shape) == (ours.dtype, ours.shape)
        # C99 has no half-precision type to round to.
        of_c = [exported.of_c[name].astype(ours.dtype)] if exported.of_c else []
        for theirs in exported[name], *of_c:
            np.testing.assert_allclose(
                theirs.astype(float), ours.astype(float), atol=1e-5, rtol=1e-5
            )
