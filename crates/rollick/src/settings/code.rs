//! A program's own code, where a config holds a method that is not built in.

use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// It is never stored, so a config that was read has none. It makes no two configs differ.
pub struct Code<T: ?Sized>(Option<Arc<T>>);

impl<T: ?Sized> Code<T> {
    pub fn new(code: Arc<T>) -> Self {
        Self(Some(code))
    }

    /// The code of the setting `key`, which the function `supplier` would have supplied.
    pub fn get(&self, key: &str, supplier: &str) -> Result<&T> {
        self.0.as_deref().ok_or_else(|| {
            let problem = format!(
                "is code of a Rust program, and code is never stored; supply it with {supplier}, or \
                 load the run's policy.safetensors, which needs none"
            );
            Error::setting(key, problem)
        })
    }
}

impl<T: ?Sized> Default for Code<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: ?Sized> Clone for Code<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> PartialEq for Code<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T: ?Sized> fmt::Debug for Code<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "supplied" } else { "missing" })
    }
}
