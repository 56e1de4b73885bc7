//! `rollick export`

use rollick::{Choice, Error, Policy, Result};

use crate::arguments::Export;
use crate::status::Status;

pub fn export(Export { policy, onnx, c, task, latent }: Export) -> Result<Status> {
    if onnx == c {
        return Err(Error::Input("--onnx and --c name the same file; give each its own".into()));
    }

    let policy = Policy::load(policy)?;
    let choice = task.map(Choice::Task).or(latent.as_deref().map(Choice::Latent));
    let policy = choice.map(|choice| policy.choose(choice)).transpose()?.unwrap_or(policy);

    onnx.map(|path| policy.export_onnx(path)).transpose()?;
    c.map(|path| policy.export_c(path)).transpose()?;
    Ok(Status::Done)
}
