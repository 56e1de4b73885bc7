"""Running an export in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from probes import leaves


def session(agent, folder):
    agent.export_onnx(folder / "policy.onnx")
    onnx.checker.check_model(folder / "policy.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "policy.onnx")


def run(session, feed):
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True)
    )


def zero_state(model, rows):
    ports = [port for port in model.get_inputs() if port.name == "state_in"]
    return {port.name: np.zeros((rows, port.shape[1]), np.float32) for port in ports}


def carried(exported):
    return {"state_in": exported["state_out"]} if "state_out" in exported else {}


def assert_same_actions(exported, predicted):
    for name, ours in leaves(predicted, "action").items():
        assert (exported[name].dtype, exported[name].shape) == (ours.dtype, ours.shape)
        np.testing.assert_allclose(
            exported[name].astype(float), ours.astype(float), atol=1e-5, rtol=1e-5
        )
