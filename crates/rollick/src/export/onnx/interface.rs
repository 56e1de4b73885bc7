//! An ONNX model's inputs and outputs, in the environment's own shapes and types.

use prost::Message;
use rollick_env::DType;

use super::operations::Translator;
use super::proto::{Model, OperatorSet, Port};
use crate::{Error, Policy, Result};

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

/// The bytes of a model from `obs` to the deterministic `action`.
pub fn onnx(policy: &Policy) -> Result<Vec<u8>> {
    let (design, spaces) = (&policy.design, policy.spaces());
    let query = design.exports[usize::from(design.spec.has_met_masks)];
    let graph = design.blueprint.graph(query.program);
    let stored =
        |column| graph.stores.iter().find(|store| store.0 == column).expect("acting stores it").1;
    let mut onnx = Translator::new(graph, policy);

    let leaves = spaces.observation.leaves("obs");
    let leaves = leaves.iter().zip(&design.observations.leaves).zip(policy.acts_on());
    for (((name, leaf), &column), _) in leaves.filter(|&(_, is_read)| is_read) {
        onnx.model.inputs.push(Port::batched(name, leaf.dtype, &leaf.shape));
        let floats = onnx.cast(name.clone(), DType::Float32);
        let flat = onnx.reshape(floats, true, &[leaf.size()]);
        onnx.columns.push((column, flat));
    }
    if let Some(column) = design.observations.masks.filter(|_| design.spec.has_met_masks) {
        onnx.model.inputs.push(Port::batched("action_mask", DType::Bool, column.shape().dims()));
        let floats = onnx.cast("action_mask".into(), DType::Float32);
        onnx.columns.push((column, floats));
    }
    if let Some((before, _)) = query.memory {
        onnx.model.inputs.push(Port::batched("state_in", DType::Float32, before.shape().dims()));
        onnx.columns.push((before, "state_in".into()));
    }

    let (actions, mut start) = (onnx.value(stored(query.answer)), 0);
    for (name, leaf) in spaces.action.leaves("action") {
        let numbers = onnx.slice(actions.clone(), start, leaf.size());
        let shaped = onnx.reshape(numbers, true, &leaf.shape);
        onnx.output(&name, shaped, leaf.dtype, &leaf.shape);
        start += leaf.size();
    }
    if let Some((_, after)) = query.memory {
        let memory = onnx.value(stored(after));
        onnx.output("state_out", memory, DType::Float32, after.shape().dims());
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
