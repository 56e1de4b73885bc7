//! The stored graph of a PyTorch module.

use std::path::Path;
use std::sync::LazyLock;

use rollick::graph::Function;
use rollick::{Agent, NativeEnvironments, Result, Saved};
use rollick_state::Archive;

const GRAPH: &str = "module.policy.actor.encoder.0.graph";

/// A larger graph is legitimate, but too slow to train for each input.
const MAX_ELEMENTS: usize = 1 << 14;

static ORIGINAL: LazyLock<Archive> = LazyLock::new(|| {
    let path = Path::new("tests/stored/format-2/module/checkpoint.safetensors");
    Archive::read(path).expect("this runs in crates/rollick")
});

/// The input takes the place of a checkpoint's graph.
pub fn graph(input: &[u8]) {
    if !Function::from_bytes(input).is_ok_and(|function| function.elements() < MAX_ELEMENTS) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut state = ORIGINAL.state();
    state.remove_child(GRAPH);
    state.put(GRAPH, input);
    Archive::write(&folder.path().join("checkpoint"), ORIGINAL.description(), &state).unwrap();
    _ = export_and_train(folder.path());
}

fn export_and_train(folder: &Path) -> Result<()> {
    let saved = Saved::checkpoint_at(folder.join("checkpoint"))?;
    let policy = saved.policy()?;
    policy.export_onnx(folder.join("policy.onnx"))?;
    policy.export_c(folder.join("policy.c"))?;

    let mut config = saved.config()?;
    config.threads = Some(1);
    Agent::restore(&saved, config, &mut NativeEnvironments)?.update()
}
