//! The stored graphs of PyTorch modules.

use std::path::Path;
use std::sync::LazyLock;

use rollick::graph::Function;
use rollick::{Agent, NativeEnvironments, Result, Saved};
use rollick_state::Archive;

/// A larger graph is legitimate, but too slow to train for each input.
const MAX_ELEMENTS: usize = 1 << 14;

/// Runs with a layer, and with an algorithm, a loss and a bonus.
static ORIGINALS: LazyLock<[Archive; 2]> = LazyLock::new(|| {
    ["module", "algorithm"].map(|run| {
        let path = Path::new("tests/stored/format-2").join(run).join("checkpoint.safetensors");
        Archive::read(&path).expect("this runs in crates/rollick")
    })
});

/// The input's first line names an array of a checkpoint, and the rest takes that one's place.
pub fn graph(input: &[u8]) {
    let Some((name, json)) = str::from_utf8(input).ok().and_then(|own| own.split_once('\n')) else {
        return;
    };
    let Some(original) = ORIGINALS.iter().find(|own| own.state().bytes(name).is_ok()) else {
        return;
    };
    if Function::from_bytes(json.as_bytes()).is_ok_and(|own| own.elements() > MAX_ELEMENTS) {
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let mut state = original.state();
    state.remove_child(name);
    state.put(name, json.as_bytes());
    Archive::write(&folder.path().join("checkpoint"), original.description(), &state).unwrap();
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
