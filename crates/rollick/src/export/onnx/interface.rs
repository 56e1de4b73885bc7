//! An ONNX model's inputs and outputs, in the environment's own shapes and types.

use prost::Message;
use rollick_env::DType;

use super::operations::Translator;
use super::proto::{Model, OperatorSet, Port};
use crate::export::signature::Signature;
use crate::policy::Policy;
use crate::{Error, Result};

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

/// The bytes of a model from `obs` to the deterministic `action`.
pub fn onnx(policy: &Policy) -> Result<Vec<u8>> {
    let Signature { graph, leaves, mask, memory, action } = Signature::of(policy);
    let mut onnx = Translator::new(graph, policy);

    for (name, leaf, column) in leaves {
        onnx.model.inputs.push(Port::batched(&name, leaf.dtype, &leaf.shape));
        let floats = onnx.cast(name, DType::Float32);
        let flat = onnx.reshape(floats, true, &[leaf.size()]);
        onnx.columns.push((column, flat));
    }
    if let Some(column) = mask {
        onnx.model.inputs.push(Port::batched("action_mask", DType::Bool, column.shape().dims()));
        let floats = onnx.cast("action_mask".into(), DType::Float32);
        onnx.columns.push((column, floats));
    }
    if let Some((before, _)) = memory {
        onnx.model.inputs.push(Port::batched("state_in", DType::Float32, before.shape().dims()));
        onnx.columns.push((before, "state_in".into()));
    }

    let (actions, mut start) = (onnx.value(action), 0);
    for (name, leaf) in policy.spaces().action.leaves("action") {
        let numbers = onnx.slice(actions.clone(), start, leaf.size());
        let shaped = onnx.reshape(numbers, true, &leaf.shape);
        onnx.output(&name, shaped, leaf.dtype, &leaf.shape);
        start += leaf.size();
    }
    if let Some((before, after)) = memory {
        let memory = onnx.value(after);
        onnx.output("state_out", memory, DType::Float32, before.shape().dims());
    }

    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "rollick".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: onnx.model,
        operator_set: OperatorSet { version: OPERATOR_SET },
    };
    match i32::try_from(model.encoded_len()) {
        Ok(_) => Ok(model.encode_to_vec()),
        Err(_) => {
            Err(Error::Input("this policy is larger than the 2 GiB that an ONNX file holds".into()))
        }
    }
}
