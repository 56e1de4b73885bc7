//! Noticing that a file which a run learns from is no longer the same.

use rollick_state::{State, StateError};

use crate::settings::check;
use crate::{Error, Result};

const NAME: &str = "checksum";

/// The checksum of the demonstrations or the teacher, once it is known.
#[derive(Clone, Copy, Default)]
pub struct Checksum(Option<u64>);

impl Checksum {
    /// Notes what the setting `key` has given, unless the run began with something else.
    pub fn confirm(&mut self, key: &str, path: &str, contents: &State<'_>) -> Result<()> {
        let checksum = contents.checksum().map_err(|error| Error::setting(key, error))?;
        check::that(
            *self.0.get_or_insert(checksum) == checksum,
            key,
            format_args!(
                "is {path}, whose contents are not the ones that this run learned from; point it at \
                 those, or pass it to rollick.load to fine-tune"
            ),
        )
    }

    pub fn save(self, state: &mut State<'_>) {
        self.0.into_iter().for_each(|checksum| state.put_one(NAME, checksum));
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let is_stored = state.names().any(|name| name == NAME);
        self.0 = is_stored.then(|| state.get_one(NAME)).transpose()?;
        Ok(())
    }
}
