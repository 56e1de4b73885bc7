//! Named random streams. Each consumer has its own, so adding one never shifts another's numbers.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{State, StateError};

/// The generator behind every stream.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// A seed for the consumer called `name` in a run seeded with `seed`.
pub fn derive_seed(seed: u64, name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), seed)
}

/// The stream of the consumer called `name` in a run seeded with `seed`.
pub fn stream(seed: u64, name: &str) -> Random {
    Random::seed_from_u64(derive_seed(seed, name))
}

impl State<'_> {
    /// Adds a stream's position.
    pub fn put_stream(&mut self, name: &str, stream: &Random) {
        self.put_streams(name, std::slice::from_ref(stream));
    }

    /// Moves a stream to its stored position.
    pub fn fill_stream(&self, name: &str, stream: &mut Random) -> Result<(), StateError> {
        self.fill_streams(name, std::slice::from_mut(stream))
    }

    /// Adds the positions of some streams.
    pub fn put_streams(&mut self, name: &str, streams: &[Random]) {
        self.put(name, streams.iter().flat_map(Random::state).collect::<Vec<_>>());
    }

    /// Moves each stream to its stored position.
    pub fn fill_streams(&self, name: &str, streams: &mut [Random]) -> Result<(), StateError> {
        let mut positions = vec![[0u8; 32]; streams.len()];
        self.fill(name, positions.as_flattened_mut())?;
        for (stream, position) in streams.iter_mut().zip(positions) {
            *stream = Random::from_seed(position);
        }
        Ok(())
    }
}
