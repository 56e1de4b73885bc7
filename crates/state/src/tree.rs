//! A tree of named arrays. A dot in a name separates its levels.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;

use bytemuck::Pod;
use safetensors::Dtype;

use crate::bytes::Bytes;

const _: () = assert!(cfg!(target_endian = "little"), "arrays are stored as they lie in memory");

/// No run counts this far, and a few such counts still add up within a `u64`.
const MAX_COUNT: u64 = 1 << 60;

/// Named arrays, which may borrow from whatever they describe.
///
/// ```
/// # use rollick_state::State;
/// let mut state = State::default();
/// state.put("visits", vec![3u64, 1]);
/// assert_eq!(state.get::<u64>("visits").unwrap(), [3, 1]);
/// assert!(state.get::<f32>("visits").is_err());
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State<'a> {
    pub(crate) arrays: BTreeMap<String, Array<'a>>,
    /// Where this tree sits in the one it came from, for error messages.
    prefix: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array<'a> {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Bytes<'a>,
}

/// A type that arrays can hold.
pub trait Number: Pod {
    #[doc(hidden)]
    const DTYPE: Dtype;
}

macro_rules! numbers {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Number for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}

numbers!(u8 => U8, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

/// An array is not as the reader expects.
#[derive(Debug, thiserror::Error)]
#[error("the array {name:?} {problem}")]
pub struct StateError {
    name: String,
    problem: &'static str,
}

impl<'a> State<'a> {
    /// Adds a vector.
    pub fn put<T: Number>(&mut self, name: &str, values: impl Into<Cow<'a, [T]>>) {
        let values = values.into();
        self.put_shaped(name, &[values.len()], values);
    }

    /// Adds a single number.
    pub fn put_one<T: Number>(&mut self, name: &str, value: T) {
        self.put_shaped(name, &[], vec![value]);
    }

    /// Adds a row-major array.
    #[track_caller]
    pub fn put_shaped<T: Number>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Into<Cow<'a, [T]>>,
    ) {
        let values = values.into();
        assert_eq!(
            values.len(),
            shape.iter().product::<usize>(),
            "{name:?} does not fill its shape"
        );

        let bytes = match values {
            Cow::Borrowed(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
            Cow::Owned(values) => Cow::Owned(bytemuck::cast_slice(&values).to_vec()),
        };
        let (shape, bytes) = (shape.to_vec(), Bytes::InMemory(bytes));
        self.insert(name.to_owned(), Array { dtype: T::DTYPE, shape, bytes });
    }

    /// Adds a subtree.
    #[track_caller]
    pub fn put_child(&mut self, name: &str, child: State<'a>) {
        for (inner, array) in child.arrays {
            self.insert(format!("{name}.{inner}"), array);
        }
    }

    /// A subtree, which is empty if nothing is stored under `name`.
    pub fn child(&self, name: &str) -> State<'_> {
        self.below(&format!("{name}."))
    }

    /// The arrays whose names start with `prefix`, without it.
    pub(crate) fn below(&self, prefix: &str) -> State<'_> {
        let arrays = self.arrays.iter().filter_map(|(name, array)| {
            let name = name.strip_prefix(prefix)?.to_owned();
            Some((
                name,
                Array { bytes: array.bytes.borrowed(), shape: array.shape.clone(), ..*array },
            ))
        });
        State { arrays: arrays.collect(), prefix: format!("{}{prefix}", self.prefix) }
    }

    /// Drops whatever is stored under `name`, be it a subtree or one array.
    #[doc(hidden)]
    pub fn remove_child(&mut self, name: &str) {
        let prefix = format!("{name}.");
        self.arrays.retain(|held, _| held != name && !held.starts_with(&prefix));
    }

    /// Whether there are no arrays.
    pub fn is_empty(&self) -> bool {
        self.arrays.is_empty()
    }

    /// The dotted name of every array.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.arrays.keys().map(String::as_str)
    }

    /// The same tree, borrowing nothing.
    pub fn into_owned(self) -> State<'static> {
        let arrays = self.arrays.into_iter().map(|(name, Array { dtype, shape, bytes })| {
            (name, Array { dtype, shape, bytes: bytes.into_owned() })
        });
        State { arrays: arrays.collect(), prefix: self.prefix }
    }

    /// A copy of an array's elements.
    pub fn get<T: Number>(&self, name: &str) -> Result<Vec<T>, StateError> {
        let mut values = vec![T::zeroed(); self.len_of::<T>(name)?];
        self.fill(name, &mut values)?;
        Ok(values)
    }

    /// An array of bytes, borrowed. Wider numbers may lie unaligned; [`State::fill`] reads those.
    pub fn bytes(&self, name: &str) -> Result<&[u8], StateError> {
        match &self.array::<u8>(name)?.bytes {
            Bytes::InMemory(bytes) => Ok(bytes),
            Bytes::InFile(_) => Err(self.error(name, "was left in its file")),
        }
    }

    /// The number of elements in an array.
    #[doc(hidden)]
    pub fn len_of<T: Number>(&self, name: &str) -> Result<usize, StateError> {
        Ok(self.array::<T>(name)?.bytes.len() / size_of::<T>())
    }

    /// A single number.
    pub fn get_one<T: Number>(&self, name: &str) -> Result<T, StateError> {
        let mut value = [T::zeroed()];
        self.fill(name, &mut value)?;
        Ok(value[0])
    }

    /// A counter, which is refused if counting on from it could overflow.
    pub fn count(&self, name: &str) -> Result<u64, StateError> {
        let mut count = [0];
        self.fill_counts(name, &mut count)?;
        Ok(count[0])
    }

    /// Any number of counters.
    #[doc(hidden)]
    pub fn counts(&self, name: &str) -> Result<Vec<u64>, StateError> {
        let mut counts = vec![0; self.len_of::<u64>(name)?];
        self.fill_counts(name, &mut counts)?;
        Ok(counts)
    }

    /// [`State::fill`] for counters.
    #[doc(hidden)]
    pub fn fill_counts(&self, name: &str, counts: &mut [u64]) -> Result<(), StateError> {
        self.fill(name, counts)?;
        let has_room = counts.iter().all(|&count| count <= MAX_COUNT);
        if has_room { Ok(()) } else { Err(self.error(name, "is out of range")) }
    }

    /// Copies an array into `values`, which must have its length.
    pub fn fill<T: Number>(&self, name: &str, values: &mut [T]) -> Result<(), StateError> {
        let stored = &self.array::<T>(name)?.bytes;
        let mut bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        if stored.len() != bytes.len() {
            return Err(self.error(name, "has the wrong length"));
        }
        let copied = stored.stream(|chunk| bytes.write_all(chunk));
        copied.map_err(|_| self.error(name, "has changed on disk since it was loaded"))
    }

    /// An array's shape.
    #[doc(hidden)]
    pub fn shape_of<T: Number>(&self, name: &str) -> Result<&[usize], StateError> {
        Ok(&self.array::<T>(name)?.shape)
    }

    /// Checks that an array is there and has this shape.
    #[doc(hidden)]
    pub fn expect_shape<T: Number>(&self, name: &str, shape: &[usize]) -> Result<(), StateError> {
        let fits = self.shape_of::<T>(name)? == shape;
        if fits { Ok(()) } else { Err(self.error(name, "has the wrong shape")) }
    }

    /// An error about the array called `name`, such as `"is out of range"`.
    pub fn error(&self, name: &str, problem: &'static str) -> StateError {
        StateError { name: format!("{}{name}", self.prefix), problem }
    }

    fn array<T: Number>(&self, name: &str) -> Result<&Array<'a>, StateError> {
        match self.arrays.get(name) {
            Some(array) if array.dtype == T::DTYPE => Ok(array),
            Some(_) => Err(self.error(name, "has the wrong element type")),
            None => Err(self.error(name, "is missing")),
        }
    }

    #[track_caller]
    pub(crate) fn insert(&mut self, name: String, array: Array<'a>) {
        assert!(!self.arrays.contains_key(&name), "two arrays are called {name:?}");
        self.arrays.insert(name, array);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_a_child_spares_names_that_only_start_alike() {
        let mut state = State::default();
        for name in ["a.replay", "a.replay.slots", "a.replay_limit", "b.a.replay.slots"] {
            state.put_one(name, 1u32);
        }
        state.remove_child("a.replay");
        assert!(state.names().eq(["a.replay_limit", "b.a.replay.slots"]));
    }
}
